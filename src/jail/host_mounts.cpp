#include "jail/host_mounts.h"

#include <linux/openat2.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/helper/path_walk.h"
#include "jail/ids.h"
#include "jail/mount.h"

namespace dsec::jail {
namespace {

struct OpenMount {
  Fd mount;
  bool is_directory = false;
  std::string point;  // the target, with no link on the way
};

Failure unmountable(const HostMount& wanted, std::string_view why) {
  return invalid_request(concat("cannot mount ", quote(concat(wanted.top, "/", wanted.beneath)),
                                " at ", quote(wanted.target), ": ", why));
}

Result<OpenMount> open_host_mount(const HostMount& wanted, const Keeper& keeper) {
  DSEC_ASSIGN(const Fd top, open_dir(AT_FDCWD, wanted.top));
  const Result<Fd> source = open_resolved(top.get(), wanted.beneath.empty() ? "." : wanted.beneath,
                                          O_PATH, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
  if (failed_with(source, EXDEV))
    return unmountable(wanted, "a link leads out of the listed directory");
  if (!source) return unmountable(wanted, source.error().message);
  struct stat status = {};
  DSEC_TRY(DSEC_SYS("fstat", fstat(source->get(), &status)));
  if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
    return unmountable(wanted, "it is neither a directory nor a regular file");
  OpenMount opened = {.is_directory = S_ISDIR(status.st_mode)};
  DSEC_ASSIGN(opened.mount, clone_mount(path_of(source->get())));
  auto set = [&](mount_attr attributes) {
    return DSEC_SYS("set a mount's attributes", mount_setattr(opened.mount.get(), "", AT_EMPTY_PATH,
                                                              &attributes, sizeof attributes));
  };
  const uint64_t access = wanted.writable ? 0 : MOUNT_ATTR_RDONLY;
  DSEC_TRY(
      set({.attr_set = access | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, .propagation = MS_PRIVATE}));
  const auto mapped = set(
      {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = static_cast<uint64_t>(keeper.user_namespace())});
  // Unmapped files are nobody's, which is enough to read what anyone may.
  if (!mapped && wanted.writable)
    return unmountable(wanted,
                       "its file system cannot map ids, so it can only be mounted read-only");
  return opened;
}

Result<WalkedEntry> look_up_here(const std::string& path) {
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0) return WalkedEntry();
  std::error_code ignored;
  return WalkedEntry{status.st_mode, std::filesystem::read_symlink(path, ignored)};
}

Result<> make_mount_point(const std::string& target, OpenMount& opened) {
  DSEC_ASSIGN(const Walk walk, walk_path(target, LastLink::follow, look_up_here));
  if (walk.mode != 0 && S_ISDIR(walk.mode) != opened.is_directory)
    return invalid_request("only one of them is a directory");
  for (const std::string& path : walk.missing) {
    const bool is_file = path == walk.end && !opened.is_directory;
    DSEC_TRY(is_file ? write_file(AT_FDCWD, path, "") : make_dir(AT_FDCWD, path));
    DSEC_TRY(give_to_sandbox_root(AT_FDCWD, path));
  }
  opened.point = walk.end;
  return {};
}

}  // namespace

Result<> add_host_mounts(std::span<const HostMount> mounts, const Keeper& keeper, const Fd& pidfd) {
  std::vector<OpenMount> opened;
  for (const HostMount& wanted : mounts) {
    DSEC_ASSIGN(opened.emplace_back(), open_host_mount(wanted, keeper));
  }
  return keeper.visit_process(pidfd, [&]() -> Result<> {
    for (size_t index = 0; index < mounts.size(); ++index) {
      const Result<> made = make_mount_point(mounts[index].target, opened[index]);
      if (!made) return unmountable(mounts[index], made.error().message);
      // Others can change a mounted directory, so no path is ever followed through one.
      for (const OpenMount& earlier : std::span(opened).first(index)) {
        const std::string& point = opened[index].point;
        if (is_at_or_beneath(point, earlier.point) || is_at_or_beneath(earlier.point, point))
          return unmountable(mounts[index], "one mount cannot lie within another");
      }
    }
    for (const OpenMount& each : opened) DSEC_TRY(attach(each.mount, each.point));
    return {};
  });
}

}  // namespace dsec::jail
