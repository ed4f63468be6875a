#include "jail/mount.h"

#include <sched.h>
#include <sys/syscall.h>

#include <array>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::jail {
namespace {

// The kernel leaves its reason for a refusal in the file system context.
Failure explained(const Fd& context, Error error) {
  std::array<char, 512> text{};
  const ssize_t length = read(context.get(), text.data(), text.size());
  if (length > 2)
    error.message += concat(" (", trim({&text[2], static_cast<size_t>(length - 2)}), ")");
  return Failure(std::move(error));
}

Result<> configure(const Fd& context, const char* type, const std::vector<std::string>& options) {
  for (const std::string& option : options) {
    const size_t equals = option.find('=');
    const bool is_flag = equals == std::string::npos;
    const std::string name = option.substr(0, equals);
    DSEC_TRY(DSEC_SYS(concat(type, " option ", name),
                      fsconfig(context.get(), is_flag ? FSCONFIG_SET_FLAG : FSCONFIG_SET_STRING,
                               name.c_str(), is_flag ? nullptr : &option[equals + 1], 0)));
  }
  DSEC_TRY(DSEC_SYS(concat("mount ", type),
                    fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0)));
  return {};
}

}  // namespace

Result<> mount_new(const char* type, const std::string& source, const std::string& target,
                   unsigned long flags, const std::string& options) {
  DSEC_TRY(DSEC_SYS(concat("mount ", type, " on ", target),
                    mount(source.c_str(), target.c_str(), type, flags, options.c_str())));
  return {};
}

Result<Fd> mount_detached(const char* type, const std::vector<std::string>& options,
                          unsigned attributes) {
  DSEC_ASSIGN(const Fd context, DSEC_SYS_FD(concat("find ", type), fsopen(type, FSOPEN_CLOEXEC)));
  if (Result<> made = configure(context, type, options); !made) {
    return explained(context, std::move(made.error()));
  }
  return DSEC_SYS_FD("fsmount", fsmount(context.get(), FSMOUNT_CLOEXEC, attributes));
}

Result<> attach(const Fd& mount, const std::string& target) {
  DSEC_TRY(
      DSEC_SYS("attach a mount at " + target,
               move_mount(mount.get(), "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH)));
  return {};
}

Result<> bind_mount(const std::string& source, const std::string& target) {
  return mount_new("a bind", source, target, MS_BIND);
}

Result<Fd> clone_mount(const std::string& path) {
  return DSEC_SYS_FD(concat("mount ", quote(path), " again"),
                     open_tree(AT_FDCWD, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
}

Result<> make_read_only(const std::string& target) {
  mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY};
  DSEC_TRY(DSEC_SYS(
      concat("make ", target, " read-only"),
      mount_setattr(AT_FDCWD, target.c_str(), AT_RECURSIVE, &attributes, sizeof attributes)));
  return {};
}

Result<> unmount_and_remove(const std::string& target) {
  const auto unmounted = DSEC_SYS("unmount " + target, umount2(target.c_str(), MNT_DETACH));
  if (failed_with(unmounted, ENOENT)) return {};
  if (!failed_with(unmounted, EINVAL)) DSEC_TRY(unmounted);
  DSEC_TRY(DSEC_SYS("remove " + target, rmdir(target.c_str())));
  return {};
}

Result<> enter_empty_root() {
  DSEC_TRY(DSEC_SYS("make a mount namespace", unshare(CLONE_NEWNS)));
  DSEC_TRY(mount_new("a private tree", "", "/", MS_REC | MS_PRIVATE));
  // Any directory that every host has will do: pivot_root uncovers it again.
  DSEC_TRY(mount_new("tmpfs", "tmpfs", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=755"));
  DSEC_TRY(make_dir(AT_FDCWD, "/proc/host"));
  DSEC_TRY(DSEC_SYS("pivot_root", syscall(SYS_pivot_root, "/proc", "/proc/host")));
  DSEC_TRY(DSEC_SYS("chdir", chdir("/")));
  return {};
}

Result<> drop_host_tree() { return unmount_and_remove("/host"); }

}  // namespace dsec::jail
