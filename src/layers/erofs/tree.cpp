#include "layers/erofs/tree.h"

#include <algorithm>
#include <climits>

#include "base/text.h"
#include "base/units.h"
#include "layers/entry_path.h"
#include "layers/erofs/file_writer.h"
#include "layers/erofs/format.h"

namespace dsec::layers::erofs {
namespace {

constexpr uint64_t memory_limit = 2 * GiB;  // about five million entries
constexpr uint64_t map_node_size = 96;

bool has_whiteouts(const Inode& directory) {
  return std::ranges::any_of(
      directory.children, [](const auto& child) { return is_whiteout(child.second->attributes); });
}

Result<> check_name(std::string_view name) {
  if (name.size() > NAME_MAX) return invalid_request("a name in its path is over 255 bytes long");
  if (is_file_name(name)) return {};
  return invalid_request(concat(quote(name), " is not a file's name"));
}

// Of what has no fixed size.
uint64_t size_of(const Attributes& attributes, uint64_t overhead_of_xattr) {
  uint64_t bytes = attributes.link_target.size() + chunk_count(attributes) * sizeof(uint64_t);
  for (const auto& [name, value] : attributes.xattrs) {
    bytes += overhead_of_xattr + name.size() + value.size();
  }
  return bytes;
}

uint64_t entry_size(std::string_view name) { return sizeof(DirectoryEntry) + name.size(); }

// In overlayfs the highest layer's directory gives the mode, and programs rely on these.
std::optional<Attributes> customary_directory(std::string_view path) {
  Attributes attributes;
  if (path == "/tmp" || path == "/var/tmp") {
    attributes.mode = S_IFDIR | 01777;
  } else if (path == "/root") {
    attributes.mode = S_IFDIR | 0700;
  } else {
    return std::nullopt;
  }
  return attributes;
}

}  // namespace

Tree::Tree() : root_(&inodes_.emplace_back()) { root_->parent = root_; }

Result<> Tree::set_root_attributes(Attributes attributes) {
  DSEC_ASSIGN(attributes, admit(std::move(attributes)));
  if (!S_ISDIR(attributes.mode)) return invalid_request("the root must be a directory");
  root_->attributes = std::move(attributes);
  return {};
}

Result<Inode*> Tree::add_child(Inode& parent, std::string_view name, Attributes attributes) {
  DSEC_ASSIGN(attributes, admit(std::move(attributes)));
  DSEC_TRY(check_name(name));
  DSEC_TRY(account_for(sizeof(Inode) + map_node_size + name.size(), entry_size(name)));
  Inode& inode = inodes_.emplace_back();
  inode.attributes = std::move(attributes);
  inode.parent = &parent;
  parent.children.insert_or_assign(std::string(name), &inode);
  return &inode;
}

Result<> Tree::link_child(Inode& parent, std::string_view name, Inode& target) {
  if (target.is_directory()) return invalid_request("it is a hard link to a directory");
  DSEC_TRY(check_name(name));
  DSEC_TRY(account_for(map_node_size + name.size(), entry_size(name)));
  parent.children.insert_or_assign(std::string(name), &target);
  return {};
}

Result<> Tree::hide_child(Inode& parent, std::string_view name) {
  DSEC_TRY(check_name(name));
  DSEC_TRY(account_for(sizeof(Inode) + 2 * (map_node_size + name.size()),
                       sizeof(ExtendedInode) + entry_size(name)));
  parent.whiteouts.emplace(name);
  return {};
}

Result<> Tree::place_at(std::string_view path) {
  const std::string subject = "the path " + quote(path);
  if (!path.starts_with('/')) return invalid_request(subject + " is not absolute");
  const auto names = split_entry_path(path);
  if (!names) return with_context(names.error(), subject);
  if (names->empty()) return {};

  Inode& top = inodes_.emplace_back();
  top.parent = &top;
  Inode* directory = &top;
  std::string reached;
  for (const std::string_view name : *names) {
    const auto made = add_child(*directory, name, {});
    if (!made) return with_context(made.error(), subject);
    directory = *made;
    reached.append("/").append(name);
    directory->attributes = customary_directory(reached).value_or(Attributes());
  }
  if (customary_directory(reached)) root_->attributes = directory->attributes;
  root_->parent = directory->parent;
  root_->parent->children.insert_or_assign(std::string(names->back()), root_);
  root_ = &top;
  return {};
}

const Inode& Tree::finish() {
  for (const auto& [directory, name] : aufs_entries_) directory->children.erase(name);
  const size_t count = inodes_.size();
  for (size_t index = 0; index < count; ++index) {
    Inode& directory = inodes_[index];
    for (const std::string& name : directory.whiteouts) {
      // A whiteout hides only what lies in lower layers, whatever the order of the entries.
      if (Inode* const survivor = directory.child(name)) {
        survivor->opaque = survivor->is_directory();
        continue;
      }
      Inode& whiteout = inodes_.emplace_back();
      whiteout.attributes.mode = S_IFCHR;
      directory.children.emplace(name, &whiteout);
    }
  }
  for (Inode& inode : inodes_) {
    if (inode.opaque) inode.attributes.xattrs[std::string(opaque_xattr)] = "y";
    // Without this, overlayfs lists the whiteouts of a directory that only one layer has.
    if (has_whiteouts(inode)) inode.attributes.xattrs["trusted.overlay.origin"] = "";
  }
  return *root_;
}

Result<Attributes> Tree::admit(Attributes attributes) {
  DSEC_ASSIGN(attributes, make_storable(std::move(attributes)));
  DSEC_TRY(account_for(size_of(attributes, map_node_size),
                       sizeof(ExtendedInode) + size_of(attributes, sizeof(uint32_t))));
  return attributes;
}

Result<> Tree::account_for(uint64_t in_memory, uint64_t encoded) {
  memory_used_ += in_memory;
  encoded_size_ += encoded;
  if (check_size_) DSEC_TRY(check_size_(encoded_size_));
  if (memory_used_ <= memory_limit) return {};
  return invalid_request("the layer has too many entries: their names and attributes pass 2 GiB");
}

}  // namespace dsec::layers::erofs
