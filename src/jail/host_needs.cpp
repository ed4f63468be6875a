#include "jail/host_needs.h"

#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <array>

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::jail {
namespace {

constexpr std::string_view uses_of_root = "it makes mounts, loop devices, cgroups and namespaces";

bool has_admin_capability() {
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  syscall(SYS_capget, &header, sets.data());
  return (sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN)) != 0;
}

// Only the host's user namespace has every id.
bool is_in_user_namespace() {
  const Result<std::string> map = read_file(AT_FDCWD, "/proc/self/uid_map");
  return map && !trim(*map).ends_with(" 4294967295");
}

}  // namespace

Result<> check_privileges() {
  if (geteuid() != 0) {
    return permission_denied(
        concat("dsec serve must run as root, since ", uses_of_root,
               "; run it with sudo, or start the package's with `sudo systemctl start dsec`. Its "
               "clients need no root, only a token or a place in its client_group"));
  }
  if (is_in_user_namespace()) {
    return permission_denied(
        concat("dsec serve needs the host's own root, since ", uses_of_root,
               "; this is root in a user namespace only, as in a rootless container"));
  }
  if (has_admin_capability()) return {};
  return permission_denied(concat("dsec serve needs root's capabilities, since ", uses_of_root,
                                  ", and lacks CAP_SYS_ADMIN; start a container with --privileged, "
                                  "or a pod with `privileged: true`"));
}

Result<> check_can_hold_disks(const std::string& state_dir) {
  struct statfs disk = {};
  DSEC_TRY(DSEC_SYS("statfs", statfs(state_dir.c_str(), &disk)));
  if (disk.f_type != OVERLAYFS_SUPER_MAGIC) return {};
  const std::string place = concat("the state directory ", quote(state_dir),
                                   " is on overlayfs, as a container's root is");
  const std::string remedy = concat("mount a volume there, as with `-v dsec:", state_dir, "`");
  // It has files with no name from Linux 6.10.
  if (!open_at(AT_FDCWD, state_dir, O_TMPFILE | O_RDWR, 0600))
    return invalid_request(concat(place, ", which cannot hold sandboxes' disks; ", remedy));
  log_warning(concat(place, ", so images and tokens will go with it; to keep them, ", remedy));
  return {};
}

}  // namespace dsec::jail
