#include "jail/ids.h"

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::jail {

Result<> write_id_maps(pid_t pid) {
  const std::string map = concat("0 ", sandbox_root, " ", sandbox_id_count);
  DSEC_TRY(write_control(AT_FDCWD, concat("/proc/", pid, "/uid_map"), map));
  return write_control(AT_FDCWD, concat("/proc/", pid, "/gid_map"), map);
}

Result<> give_to_sandbox_root(int dir, const std::string& path) {
  DSEC_TRY(DSEC_SYS("chown " + path,
                    fchownat(dir, path.c_str(), sandbox_root, sandbox_root, AT_SYMLINK_NOFOLLOW)));
  return {};
}

}  // namespace dsec::jail
