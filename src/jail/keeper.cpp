#include "jail/keeper.h"

#include <sched.h>
#include <sys/socket.h>

#include <cstdlib>

#include "base/defer.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/ids.h"

namespace dsec::jail {
namespace {

// The id map is written last, so a keeper that has one is whole.
bool is_whole(pid_t keeper) {
  const std::string map = read_file(AT_FDCWD, concat("/proc/", keeper, "/gid_map")).value_or("");
  return map.contains(concat(sandbox_root));
}

Result<pid_t> find_or_start(const Programs& programs, const CgroupTree& cgroups) {
  DSEC_ASSIGN(const std::vector<pid_t> running, cgroups.processes_in("keeper"));
  if (running.size() == 1 && is_whole(running[0])) return running[0];
  if (!running.empty()) DSEC_TRY(cgroups.end_processes_in("keeper"));
  DSEC_ASSIGN(auto ends, make_socket_pair(SOCK_SEQPACKET));
  DSEC_ASSIGN(const pid_t keeper, start_helper(programs, cgroups, "keeper", "keeper",
                                               std::move(ends.second), ends.first));
  DSEC_TRY(write_id_maps(keeper));
  return keeper;
}

}  // namespace

Result<Keeper> Keeper::open(const Programs& programs, const CgroupTree& cgroups) {
  DSEC_ASSIGN(const pid_t pid, find_or_start(programs, cgroups));
  Keeper keeper;
  DSEC_ASSIGN(keeper.mount_namespace_,
              open_at(AT_FDCWD, concat("/proc/", pid, "/ns/mnt"), O_RDONLY));
  DSEC_ASSIGN(keeper.user_namespace_,
              open_at(AT_FDCWD, concat("/proc/", pid, "/ns/user"), O_RDONLY));
  DSEC_ASSIGN(keeper.host_namespace_, open_at(AT_FDCWD, "/proc/thread-self/ns/mnt", O_RDONLY));
  DSEC_ASSIGN(keeper.host_ipc_, open_at(AT_FDCWD, "/proc/thread-self/ns/ipc", O_RDONLY));
  DSEC_ASSIGN(keeper.host_root_, open_at(AT_FDCWD, "/", O_PATH));
  DSEC_ASSIGN(keeper.host_cwd_, open_at(AT_FDCWD, ".", O_PATH));
  return keeper;
}

void Keeper::return_to_host() const {
  if (setns(host_namespace_.get(), CLONE_NEWNS) != 0 || fchdir(host_root_.get()) != 0 ||
      chroot(".") != 0 || fchdir(host_cwd_.get()) != 0) {
    // Every path would now mean something else. The next server adopts the sandboxes.
    log_error(system_failure("return to the host's namespace", errno).error().message);
    std::abort();
  }
}

Result<> Keeper::visit(const std::function<Result<>()>& work) const {
  DSEC_TRY(DSEC_SYS("unshare", unshare(CLONE_FS)));
  DSEC_TRY(DSEC_SYS("enter the keeper's namespace", setns(mount_namespace_.get(), CLONE_NEWNS)));
  const Defer leave([&] { return_to_host(); });
  DSEC_TRY(DSEC_SYS("chdir", chdir("/layers")));
  return work();
}

Result<> Keeper::visit_process(const Fd& pidfd, const std::function<Result<>()>& work) const {
  DSEC_TRY(DSEC_SYS("unshare", unshare(CLONE_FS)));
  DSEC_TRY(
      DSEC_SYS("enter a sandbox's namespaces", setns(pidfd.get(), CLONE_NEWNS | CLONE_NEWIPC)));
  const Defer leave([&] {
    setns(host_ipc_.get(), CLONE_NEWIPC);
    return_to_host();
  });
  return work();
}

}  // namespace dsec::jail
