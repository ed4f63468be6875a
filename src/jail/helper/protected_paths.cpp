// A protected path is a read-only mount, of itself or of something empty. No capability in the
// sandbox can change a mount, and no hard link or rename can cross one.
//
// The directories and links on the way to it must stay where they are too. Made mount points, they
// could not be renamed or removed, but nor could a file be renamed out of one. So the root is
// mounted twice, and they are mount points only in the covered copy: the kernel holds a name in
// place if it is a mount point anywhere in the namespace.

#include "jail/helper/protected_paths.h"

#include <linux/openat2.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <ranges>
#include <set>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/helper/path_walk.h"
#include "jail/helper/system_mounts.h"
#include "jail/ids.h"
#include "jail/mount.h"

namespace dsec::jail {
namespace {

// They travel in one message to the cell.
constexpr size_t most_paths = 256;
constexpr size_t most_path_bytes = 32768;

constexpr std::string_view refusal = "protected_paths has the bad path ";

// Neither needs a superblock of its own.
constexpr const char* empty_directory = "/sys/fs/cgroup";
constexpr const char* empty_file = "/dev/.empty";

struct Target {
  Protection protection = Protection::read_only;
  bool is_directory = true;
};

// By paths that have no link among their parents.
struct Layout {
  std::map<std::string, Target> targets;
  std::set<std::string> on_the_way;
};

Failure refuse(const std::string& path, Error error) {
  if (error.code != ErrorCode::invalid_request) return Failure(std::move(error));
  return with_context(std::move(error), concat(refusal, quote(path)));
}

Result<WalkedEntry> look_up(const std::string& path) {
  struct stat status{};
  const auto found = DSEC_SYS("look for a protected path", lstat(path.c_str(), &status));
  if (failed_with(found, ENOENT)) return WalkedEntry();
  DSEC_TRY(found);
  if (!S_ISLNK(status.st_mode)) return WalkedEntry{.mode = status.st_mode};
  std::array<char, PATH_MAX> target;
  DSEC_ASSIGN(const size_t size,
              DSEC_SYS("readlink", readlink(path.c_str(), target.data(), target.size())));
  return WalkedEntry{status.st_mode, std::string(target.data(), size)};
}

// What is missing becomes a directory, since only what exists can be mounted on.
Result<Layout> lay_out(const ProtectedPaths& paths) {
  Layout layout;
  for (const auto& [path, protection] : paths) {
    const Result<Walk> walk = walk_path(path, LastLink::follow, look_up);
    if (!walk) return refuse(path, walk.error());
    for (const std::string& missing : walk->missing) {
      DSEC_TRY(make_dir(AT_FDCWD, missing));
      DSEC_TRY(give_to_sandbox_root(AT_FDCWD, missing));
    }
    layout.on_the_way.insert(walk->directories.begin(), walk->directories.end());
    layout.on_the_way.insert(walk->links.begin(), walk->links.end());
    Target& target = layout.targets[walk->end];
    if (protection == Protection::hidden) target.protection = protection;
    target.is_directory = walk->mode == 0 || S_ISDIR(walk->mode);
  }
  return layout;
}

// Children first, while they can be reached.
Result<> hold_in_place(const Fd& covered_root, const std::set<std::string>& paths) {
  for (const std::string& path : std::views::reverse(paths)) {
    DSEC_ASSIGN(const Fd entry, open_resolved(covered_root.get(), path.substr(1),
                                              O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS));
    // The one way to name a symbolic link to `mount`.
    const std::string name = path_of(entry.get());
    DSEC_TRY(bind_mount(name, name));
  }
  return {};
}

bool is_hidden_by_parent(const Layout& layout, std::string_view path) {
  while (!(path = parent_path(path)).empty()) {
    const auto above = layout.targets.find(std::string(path));
    if (above != layout.targets.end() && above->second.protection == Protection::hidden)
      return true;
  }
  return false;
}

Result<> cover_with_empty_file(const std::string& path) {
  DSEC_TRY(write_file(AT_FDCWD, empty_file, "", 0444));
  DSEC_TRY(give_to_sandbox_root(AT_FDCWD, empty_file));
  DSEC_TRY(bind_mount(empty_file, path));
  DSEC_TRY(DSEC_SYS("unlink", unlink(empty_file)));
  return {};
}

Result<> protect(const std::string& path, const Target& target) {
  if (target.protection == Protection::read_only) {
    DSEC_TRY(bind_mount(path, path));
  } else {
    DSEC_TRY(target.is_directory ? bind_mount(empty_directory, path) : cover_with_empty_file(path));
  }
  return make_read_only(path);
}

}  // namespace

Result<> check_protected_paths(const ProtectedPaths& paths) {
  size_t bytes = 0;
  for (const auto& [path, protection] : paths) {
    if (const Result<> checked = check_disk_path(path); !checked)
      return refuse(path, checked.error());
    bytes += path.size();
  }
  if (paths.size() <= most_paths && bytes <= most_path_bytes) return {};
  return invalid_request(concat("protected_paths has ", paths.size(), " paths of ", bytes,
                                " bytes in all; the limits are ", most_paths, " and ",
                                most_path_bytes));
}

// Nothing else runs in this tree yet, so a path stays as it was found.
Result<> protect_paths(const Fd& root, const ProtectedPaths& paths) {
  if (paths.empty()) return {};
  DSEC_ASSIGN(const Layout layout, lay_out(paths));
  if (!layout.on_the_way.empty()) {
    DSEC_TRY(enter_copy_of_root());
    DSEC_TRY(hold_in_place(root, layout.on_the_way));
  }
  // Parents first, or they would cover the mounts beneath them.
  for (const auto& [path, target] : layout.targets) {
    if (!is_hidden_by_parent(layout, path)) DSEC_TRY(protect(path, target));
  }
  return {};
}

Error blame_unprotectable_path(Error error) {
  if (!error.message.starts_with(refusal)) return error;
  return invalid_request(std::move(error.message)).error();
}

}  // namespace dsec::jail
