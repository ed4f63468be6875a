#include "layers/erofs/tree.h"

#include <algorithm>
#include <climits>

#include "base/text.h"
#include "base/units.h"
#include "layers/entry_path.h"
#include "layers/erofs/file_writer.h"

namespace dsec::layers::erofs {
namespace {

constexpr std::string_view whiteout_prefix = ".wh.";
constexpr std::string_view opaque_marker = ".wh..wh..opq";
// Old Docker layers carry AUFS's bookkeeping under such names. Hard links may point into it.
constexpr std::string_view aufs_prefix = ".wh..wh.";

constexpr int most_links_followed = 40;
constexpr uint64_t memory_limit = 2 * GiB;  // about five million entries
constexpr uint64_t map_node_size = 96;

bool is_whiteout(std::string_view name) {
  return name == opaque_marker ||
         (name.starts_with(whiteout_prefix) && !name.starts_with(aufs_prefix));
}

Inode* child_of(const Inode& directory, std::string_view name) {
  const auto found = directory.children.find(name);
  return found == directory.children.end() ? nullptr : found->second;
}

bool has_overlay_whiteouts(const Inode& directory) {
  return std::ranges::any_of(directory.children, [](const auto& child) {
    const Attributes& attributes = child.second->attributes;
    return S_ISCHR(attributes.mode) && attributes.device_major == 0 && attributes.device_minor == 0;
  });
}

Result<> check_name(std::string_view name) {
  if (name.size() > NAME_MAX) return invalid_request("a name in its path is over 255 bytes long");
  return {};
}

uint64_t memory_for(const Attributes& attributes) {
  uint64_t bytes = attributes.link_target.size() + chunk_count(attributes) * sizeof(uint64_t);
  for (const auto& [name, value] : attributes.xattrs) {
    bytes += map_node_size + name.size() + value.size();
  }
  return bytes;
}

}  // namespace

Tree::Tree() {
  Inode& root = inodes_.emplace_back();
  root.parent = &root;
}

Result<Inode*> Tree::add(std::string_view path, Attributes attributes) {
  DSEC_ASSIGN(const auto names, split_entry_path(path));
  if (!names.empty() && is_whiteout(names.back())) {
    DSEC_TRY(add_whiteout(names));
    return nullptr;
  }
  DSEC_ASSIGN(attributes, make_storable(std::move(attributes)));
  DSEC_TRY(account_for(memory_for(attributes)));
  const bool is_directory = S_ISDIR(attributes.mode);
  Inode* existing = &inodes_.front();
  if (!names.empty()) {
    DSEC_ASSIGN(Inode* const parent, parent_for(names));
    existing = child_of(*parent, names.back());
    if (existing == nullptr || !existing->is_directory() || !is_directory) {
      return make_inode(*parent, names.back(), std::move(attributes));
    }
  }
  if (!is_directory) return invalid_request("the root must be a directory");
  existing->attributes = std::move(attributes);
  return existing;
}

Result<> Tree::add_hard_link(std::string_view path, std::string_view target) {
  DSEC_ASSIGN(const auto names, split_entry_path(path));
  if (names.empty()) return invalid_request("the root must be a directory");
  // AUFS stored its whiteouts as hard links to one empty file.
  if (is_whiteout(names.back())) return add_whiteout(names);

  const std::string subject = "it is a hard link to " + quote(target);
  const auto target_names = split_entry_path(target);
  if (!target_names) return with_context(target_names.error(), subject);
  Inode* inode = &inodes_.front();
  if (!target_names->empty()) {
    const Names above = Names(*target_names).first(target_names->size() - 1);
    DSEC_ASSIGN(const Inode* const directory, find_directory(above, Missing::give_null));
    inode = directory == nullptr ? nullptr : child_of(*directory, target_names->back());
  }
  if (inode == nullptr) return invalid_request(subject + ", which is not earlier in this layer");
  if (inode->is_directory()) return invalid_request(subject + ", which is a directory");

  DSEC_TRY(check_name(names.back()));
  DSEC_TRY(account_for(map_node_size + names.back().size()));
  DSEC_ASSIGN(Inode* const parent, parent_for(names));
  parent->children.insert_or_assign(std::string(names.back()), inode);
  return {};
}

const Inode& Tree::finish() {
  const size_t count = inodes_.size();
  for (size_t index = 0; index < count; ++index) {
    Inode& directory = inodes_[index];
    std::erase_if(directory.children,
                  [](const auto& child) { return child.first.starts_with(aufs_prefix); });
    for (const std::string& name : directory.whiteouts) {
      // A whiteout hides only what lies in lower layers, whatever the order of the entries.
      if (Inode* const survivor = child_of(directory, name)) {
        survivor->opaque = survivor->is_directory();
        continue;
      }
      Inode& whiteout = inodes_.emplace_back();
      whiteout.attributes.mode = S_IFCHR;
      directory.children.emplace(name, &whiteout);
    }
  }
  for (Inode& inode : inodes_) {
    if (inode.opaque) inode.attributes.xattrs["trusted.overlay.opaque"] = "y";
    // Without this, overlayfs lists the whiteouts of a directory that only one layer has.
    if (has_overlay_whiteouts(inode)) inode.attributes.xattrs["trusted.overlay.origin"] = "";
  }
  return inodes_.front();
}

Result<Inode*> Tree::find_directory(Names names, Missing missing) {
  std::vector<std::string_view> ahead(names.rbegin(), names.rend());
  Inode* directory = &inodes_.front();
  int links_followed = 0;
  while (!ahead.empty()) {
    const std::string_view name = ahead.back();
    ahead.pop_back();
    if (name.empty() || name == ".") continue;
    Inode* next = name == ".." ? directory->parent : child_of(*directory, name);
    if (next == nullptr) {
      if (missing == Missing::give_null) return nullptr;
      DSEC_ASSIGN(next, make_inode(*directory, name, {}));
    }
    if (next->is_directory()) {
      directory = next;
      continue;
    }
    if (!S_ISLNK(next->attributes.mode)) return nullptr;
    if (++links_followed > most_links_followed) {
      return invalid_request("its path has a loop of symbolic links");
    }
    const std::string& target = next->attributes.link_target;
    if (target.starts_with('/')) directory = &inodes_.front();
    const std::vector<std::string_view> target_names = split(target, '/');
    ahead.insert(ahead.end(), target_names.rbegin(), target_names.rend());
  }
  return directory;
}

Result<Inode*> Tree::parent_for(Names names) {
  DSEC_ASSIGN(Inode* const parent, find_directory(names.first(names.size() - 1), Missing::make));
  if (parent == nullptr) return invalid_request("one of its parents is not a directory");
  return parent;
}

Result<> Tree::add_whiteout(Names names) {
  DSEC_ASSIGN(Inode* const parent, find_directory(names.first(names.size() - 1), Missing::make));
  // Some builders list the old contents of a directory that they replaced with a file.
  if (parent == nullptr) return {};
  if (names.back() == opaque_marker) {
    parent->opaque = true;
    return {};
  }
  const std::string_view hidden = names.back().substr(whiteout_prefix.size());
  if (hidden.empty() || hidden == "." || hidden == "..") {
    return invalid_request("it is a whiteout that names no file");
  }
  DSEC_TRY(check_name(hidden));
  DSEC_TRY(account_for(sizeof(Inode) + 2 * (map_node_size + hidden.size())));
  parent->whiteouts.emplace(hidden);
  return {};
}

Result<Inode*> Tree::make_inode(Inode& parent, std::string_view name, Attributes attributes) {
  DSEC_TRY(check_name(name));
  DSEC_TRY(account_for(sizeof(Inode) + map_node_size + name.size()));
  Inode& inode = inodes_.emplace_back();
  inode.attributes = std::move(attributes);
  inode.parent = &parent;
  parent.children.insert_or_assign(std::string(name), &inode);
  return &inode;
}

Result<> Tree::account_for(uint64_t bytes) {
  memory_used_ += bytes;
  if (memory_used_ <= memory_limit) return {};
  return invalid_request("the layer has too many entries: their names and attributes pass 2 GiB");
}

}  // namespace dsec::layers::erofs
