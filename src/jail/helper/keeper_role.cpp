#include <sched.h>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/channel.h"
#include "jail/helper/hostname.h"
#include "jail/helper/roles.h"
#include "jail/ids.h"
#include "jail/mount.h"

namespace dsec::jail {
namespace {

// As a layer these cost a create nothing, stay out of the sandbox's changes, and hide whatever an
// image has in place of the mount points.
Result<> make_top_layer(const std::string& root) {
  for (const char* dir : {"", "/proc", "/sys", "/dev", "/etc"}) {
    DSEC_TRY(make_dir(AT_FDCWD, root + dir));
    DSEC_TRY(give_to_sandbox_root(AT_FDCWD, root + dir));
  }
  const std::string hosts =
      concat("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.1.1\t",
             hostname, "\n");
  DSEC_TRY(write_file(AT_FDCWD, root + "/etc/hosts", hosts));
  DSEC_TRY(write_file(AT_FDCWD, root + "/etc/hostname", concat(hostname, "\n")));
  DSEC_TRY(DSEC_SYS("symlink", symlink("/proc/mounts", (root + "/etc/mtab").c_str())));
  for (const char* file : {"/etc/hosts", "/etc/hostname", "/etc/mtab"}) {
    DSEC_TRY(give_to_sandbox_root(AT_FDCWD, root + file));
  }
  return {};
}

}  // namespace

Result<> run_keeper() {
  DSEC_TRY(enter_empty_root());
  for (const char* dir : {"/proc", "/layers", "/index", "/disks"})
    DSEC_TRY(make_dir(AT_FDCWD, dir));
  DSEC_TRY(mount_new("proc", "proc", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "subset=pid"));
  DSEC_TRY(drop_host_tree());
  DSEC_TRY(make_top_layer("/layers/0"));

  // This leaves the keeper with no power over the host.
  DSEC_TRY(DSEC_SYS("make a user namespace", unshare(CLONE_NEWUSER)));
  send_report(helper_socket, {});
  close_range(helper_socket, ~0U, 0);
  for (;;) pause();
}

}  // namespace dsec::jail
