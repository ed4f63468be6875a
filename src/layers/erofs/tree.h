#pragma once

#include <deque>
#include <span>
#include <string_view>

#include "base/result.h"
#include "layers/erofs/inode.h"

namespace dsec::layers::erofs {

// The files of one layer, in memory and without their contents. Entries take effect as if they were
// unpacked, in order, in a chroot: a later one replaces an earlier one, missing parents are made,
// and a parent that is a symbolic link is followed.
class Tree {
 public:
  Tree();
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  // The entry's inode, which lives as long as the tree. Null if the entry is an OCI whiteout.
  Result<Inode*> add(std::string_view path, Attributes attributes);

  Result<> add_hard_link(std::string_view path, std::string_view target);

  // Turns OCI's whiteouts into those of overlayfs, and gives the root. Add nothing afterwards.
  const Inode& finish();

 private:
  using Names = std::span<const std::string_view>;
  enum class Missing : uint8_t { make, give_null };

  // Null if something on the way is not a directory.
  Result<Inode*> find_directory(Names names, Missing missing);
  Result<Inode*> parent_for(Names names);
  Result<> add_whiteout(Names names);
  Result<Inode*> make_inode(Inode& parent, std::string_view name, Attributes attributes);
  Result<> account_for(uint64_t bytes);

  std::deque<Inode> inodes_;  // the root first
  uint64_t memory_used_ = 0;
};

}  // namespace dsec::layers::erofs
