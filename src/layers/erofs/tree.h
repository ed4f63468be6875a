#pragma once

#include <deque>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "layers/erofs/inode.h"

namespace dsec::layers::erofs {

// The files of one layer, in memory and without their contents. Inodes live as long as the tree.
// Nothing here recurses, so a tree may have any depth.
class Tree {
 public:
  Tree();
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  // `check` is asked before the tree grows, and its failure refuses the entry. It is given about
  // the size that the encoded metadata would have.
  using CheckSize = std::function<Result<>(uint64_t encoded_size)>;
  void check_growth_with(CheckSize check) { check_size_ = std::move(check); }

  // By path, for archives. Entries take effect as if they were unpacked, in order, in a chroot: a
  // later one replaces an earlier one, missing parents are made, and a parent that is a symbolic
  // link is followed.

  // The entry's inode. Null if the entry is an OCI whiteout.
  Result<Inode*> add(std::string_view path, Attributes attributes);
  Result<> add_hard_link(std::string_view path, std::string_view target);

  // By parent, which is a directory of this tree, and name. No name has a special meaning, and an
  // entry replaces one of the same name. To make a directory opaque, set its `opaque`.

  Inode& root() { return *root_; }
  Result<> set_root_attributes(Attributes attributes);
  Result<Inode*> add_child(Inode& parent, std::string_view name, Attributes attributes);
  // A hard link. `target` is not a directory.
  Result<> link_child(Inode& parent, std::string_view name, Inode& target);
  // A whiteout: hides `name` in lower layers. If `parent` also has a directory of that name, that
  // becomes opaque.
  Result<> hide_child(Inode& parent, std::string_view name);

  // Moves all entries beneath an absolute path. An opaque root becomes an opaque directory.
  Result<> place_at(std::string_view path);

  // Writes whiteouts and opaque directories as overlayfs wants them, and gives the root. Add
  // nothing afterwards.
  const Inode& finish();

 private:
  using Names = std::span<const std::string_view>;
  enum class Missing : uint8_t { make, give_null };

  // Null if something on the way is not a directory.
  Result<Inode*> find_directory(Names names, Missing missing);
  Result<Inode*> parent_for(Names names);
  Result<> add_whiteout(Names names);
  void note_if_aufs(Inode& parent, std::string_view name);

  Result<Attributes> admit(Attributes attributes);
  Result<> account_for(uint64_t in_memory, uint64_t encoded);

  std::deque<Inode> inodes_;
  Inode* root_;
  std::vector<std::pair<Inode*, std::string>> aufs_entries_;  // which `finish` drops
  uint64_t memory_used_ = 0;
  uint64_t encoded_size_ = 0;
  CheckSize check_size_;
};

}  // namespace dsec::layers::erofs
