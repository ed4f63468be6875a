#include "backends/container/change_reader.h"

#include <algorithm>
#include <climits>
#include <tuple>

#include "backends/container/file_attributes.h"
#include "backends/container/file_lookup.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::backends {
namespace {

namespace erofs = layers::erofs;

Result<erofs::Attributes> root_attributes(const Fd& root) {
  DSEC_ASSIGN(const struct stat status, status_of(root, "."));
  DSEC_ASSIGN(erofs::Attributes attributes, attributes_of(root, ".", status));
  return erofs::make_storable(std::move(attributes));
}

}  // namespace

Result<> ChangeReader::read_upper(const Fd& upper, Fd lower) {
  lower_ = std::move(lower);
  DSEC_TRY(read_root(upper));
  while (!unread_.empty()) {
    Directory next = std::move(unread_.back());
    unread_.pop_back();
    DSEC_TRY(blamed_on_sandbox(read_upper_directory(upper, std::move(next))));
  }
  return {};
}

Result<> ChangeReader::read_root(const Fd& upper) {
  DSEC_ASSIGN(const erofs::Attributes now, root_attributes(upper));
  DSEC_ASSIGN(const erofs::Attributes before, root_attributes(lower_));
  found_changes_ = std::tie(now.mode, now.uid, now.gid, now.xattrs) !=
                   std::tie(before.mode, before.uid, before.gid, before.xattrs);
  DSEC_TRY(tree_.set_root_attributes(now));
  return enqueue(unread_, {.inode = &tree_.root(), .lower_path = ""});
}

Result<> ChangeReader::read_upper_directory(const Fd& upper_root, Directory directory) {
  DSEC_ASSIGN(const Fd upper, open_beneath(upper_root, directory.path));
  DSEC_ASSIGN(const Fd lower,
              directory.lower_path ? open_beneath(lower_, *directory.lower_path) : Fd());
  DSEC_ASSIGN(directory.upper_names, sorted_names(upper));
  DSEC_TRY(visit_entries(directory, upper, directory.upper_names,
                         [&](const std::string& name, const struct stat& status) {
                           found_changes_ = true;
                           return add_upper_entry(directory, upper, lower, name, status);
                         }));
  if (!directory.is_moved || !lower.is_open()) return {};
  return enqueue(unfilled_, std::move(directory));
}

Result<> ChangeReader::add_upper_entry(const Directory& parent, const Fd& upper, const Fd& lower,
                                       const std::string& name, const struct stat& status) {
  if (!S_ISDIR(status.st_mode) && !S_ISSOCK(status.st_mode) && !is_whiteout(status))
    return copier_.copy(upper, name, status, *parent.inode);

  DSEC_ASSIGN(const struct stat below, status_if_any(lower, name));
  // Nothing of a moved directory's lower entries is in the layer unless we put it there.
  const bool must_hide = below.st_mode != 0 && !parent.is_moved;
  // A socket is left out, but what it replaced stays deleted.
  if (!S_ISDIR(status.st_mode))
    return must_hide ? tree_.hide_child(*parent.inode, name) : Result<>();

  DSEC_ASSIGN(erofs::Attributes attributes, attributes_of(upper, name, status));
  const bool is_opaque = overlay_mark(attributes, "opaque") == "y";
  const std::string redirect = overlay_mark(attributes, "redirect");
  Directory child = {.path = concat(parent.path, "/", name), .is_moved = parent.is_moved};
  DSEC_ASSIGN(child.inode, copier_.add(*parent.inode, name, std::move(attributes)));
  const std::string lower_parent = parent.lower_path.value_or("");
  if (is_opaque) {
    // Overlayfs marks new directories too, to save lookups. Over another base they must merge.
    child.inode->opaque = must_hide;
  } else if (!redirect.empty()) {
    child.inode->opaque = child.is_moved = true;
    child.lower_path = redirect.starts_with('/') ? redirect : concat(lower_parent, "/", redirect);
  } else if (S_ISDIR(below.st_mode)) {
    child.lower_path = concat(lower_parent, "/", name);
  }
  return enqueue(unread_, std::move(child));
}

Result<> ChangeReader::fill_renamed_directories() {
  while (!unfilled_.empty()) {
    const Directory next = std::move(unfilled_.back());
    unfilled_.pop_back();
    DSEC_TRY(blamed_on_sandbox(fill(next)));
  }
  return {};
}

Result<> ChangeReader::fill(const Directory& directory) {
  const std::string lower_path = directory.lower_path.value_or("");
  DSEC_ASSIGN(const Fd lower, open_beneath(lower_, lower_path));
  DSEC_ASSIGN(std::vector<std::string> names, sorted_names(lower));
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::binary_search(directory.upper_names, name);
  });
  return visit_entries(
      directory, lower, names, [&](const std::string& name, const struct stat& status) -> Result<> {
        if (!S_ISDIR(status.st_mode)) return copier_.copy(lower, name, status, *directory.inode);
        DSEC_ASSIGN(erofs::Attributes attributes, attributes_of(lower, name, status));
        Directory child = {.path = concat(directory.path, "/", name),
                           .lower_path = concat(lower_path, "/", name)};
        DSEC_ASSIGN(child.inode, copier_.add(*directory.inode, name, std::move(attributes)));
        return enqueue(unfilled_, std::move(child));
      });
}

Result<> ChangeReader::visit_entries(const Directory& directory, const Fd& dir,
                                     const std::vector<std::string>& names,
                                     const Visit& visit) const {
  for (const std::string& name : names) {
    DSEC_TRY(job_.may_go_on());
    const std::string path = concat(directory.path, "/", name);
    if (is_mount_point(path) || (job_.leave_out && job_.leave_out(path))) continue;
    if (path.size() >= PATH_MAX) return too_deep(path);
    const Result<struct stat> status = status_of(dir, name);
    if (failed_with(status, ENOENT)) continue;  // overlayfs can list a lower layer's whiteout
    const Result<> visited = status ? visit(name, *status) : Failure(status.error());
    if (visited) continue;
    // That failure is not about this file.
    DSEC_TRY(job_.may_go_on());
    return with_context(visited.error(), quote(path));
  }
  return {};
}

Result<> ChangeReader::enqueue(std::vector<Directory>& queue, Directory directory) {
  uint64_t bytes =
      directory.path.size() + (directory.lower_path ? directory.lower_path->size() : 0);
  for (const std::string& name : directory.upper_names) bytes += sizeof(std::string) + name.size();
  DSEC_TRY(copier_.count_memory(bytes));
  queue.push_back(std::move(directory));
  return {};
}

}  // namespace dsec::backends
