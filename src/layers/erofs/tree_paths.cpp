// The part of Tree that gives an archive's paths their meaning.

#include "base/text.h"
#include "layers/entry_path.h"
#include "layers/erofs/oci_names.h"
#include "layers/erofs/tree.h"

namespace dsec::layers::erofs {
namespace {

// Old Docker layers carry AUFS's bookkeeping under such names. Hard links may point into it.
constexpr std::string_view aufs_prefix = ".wh..wh.";

constexpr int most_links_followed = 40;

bool names_whiteout(std::string_view name) {
  return name == opaque_marker ||
         (name.starts_with(whiteout_prefix) && !name.starts_with(aufs_prefix));
}

}  // namespace

Result<Inode*> Tree::add(std::string_view path, Attributes attributes) {
  DSEC_ASSIGN(const auto names, split_entry_path(path));
  if (names.empty()) {
    DSEC_TRY(set_root_attributes(std::move(attributes)));
    return root_;
  }
  if (names_whiteout(names.back())) {
    DSEC_TRY(add_whiteout(names));
    return nullptr;
  }
  DSEC_ASSIGN(Inode* const parent, parent_for(names));
  Inode* const existing = parent->child(names.back());
  if (existing != nullptr && existing->is_directory() && S_ISDIR(attributes.mode)) {
    DSEC_ASSIGN(existing->attributes, admit(std::move(attributes)));
    return existing;
  }
  note_if_aufs(*parent, names.back());
  return add_child(*parent, names.back(), std::move(attributes));
}

Result<> Tree::add_hard_link(std::string_view path, std::string_view target) {
  DSEC_ASSIGN(const auto names, split_entry_path(path));
  if (names.empty()) return invalid_request("the root must be a directory");
  // AUFS stored its whiteouts as hard links to one empty file.
  if (names_whiteout(names.back())) return add_whiteout(names);

  const std::string subject = "it is a hard link to " + quote(target);
  const auto target_names = split_entry_path(target);
  if (!target_names) return with_context(target_names.error(), subject);
  Inode* inode = root_;
  if (!target_names->empty()) {
    const Names above = Names(*target_names).first(target_names->size() - 1);
    DSEC_ASSIGN(const Inode* const directory, find_directory(above, Missing::give_null));
    inode = directory == nullptr ? nullptr : directory->child(target_names->back());
  }
  if (inode == nullptr) return invalid_request(subject + ", which is not earlier in this layer");
  if (inode->is_directory()) return invalid_request(subject + ", which is a directory");

  DSEC_ASSIGN(Inode* const parent, parent_for(names));
  note_if_aufs(*parent, names.back());
  return link_child(*parent, names.back(), *inode);
}

Result<Inode*> Tree::find_directory(Names names, Missing missing) {
  std::vector<std::string_view> ahead(names.rbegin(), names.rend());
  Inode* directory = root_;
  int links_followed = 0;
  while (!ahead.empty()) {
    const std::string_view name = ahead.back();
    ahead.pop_back();
    if (name.empty() || name == ".") continue;
    Inode* next = name == ".." ? directory->parent : directory->child(name);
    if (next == nullptr) {
      if (missing == Missing::give_null) return nullptr;
      note_if_aufs(*directory, name);
      DSEC_ASSIGN(next, add_child(*directory, name, {}));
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
    if (target.starts_with('/')) directory = root_;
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
  return hide_child(*parent, hidden);
}

void Tree::note_if_aufs(Inode& parent, std::string_view name) {
  if (name.starts_with(aufs_prefix)) aufs_entries_.emplace_back(&parent, name);
}

}  // namespace dsec::layers::erofs
