#include "resident/guest_process.h"

#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "guest/serve.h"
#include "machine/link.h"
#include "wire/inherited.h"

namespace dsec::resident {
namespace {

namespace inherited = wire::inherited;

constexpr const char* run_dir = "/run/dsec-guest";
constexpr const char* socket_path = "/run/dsec-guest/socket";

// Beneath our own, with a new name, since an earlier guest's commands may live on.
Result<Fd> make_workload_cgroup() {
  DSEC_ASSIGN(const std::string lines, read_file(AT_FDCWD, "/proc/self/cgroup"));
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.starts_with("0::")) continue;
    for (const char* root : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
      if (access(concat(root, "/cgroup.controllers").c_str(), F_OK) != 0) continue;
      const std::string path = concat(root, line.substr(3), "/commands-", getpid());
      DSEC_TRY(make_dir(AT_FDCWD, path));
      if (access((path + "/cgroup.kill").c_str(), F_OK) == 0) return open_dir(AT_FDCWD, path);
    }
  }
  return platform_fault("it needs Linux 5.14 or later, with cgroup v2 mounted");
}

Result<Fd> listen_for_calls() {
  DSEC_TRY(make_dir(AT_FDCWD, run_dir, 0711));
  unlink(socket_path);
  DSEC_ASSIGN(Fd listener, machine::at_socket(socket_path, ::bind));
  DSEC_TRY(DSEC_SYS("chmod", chmod(socket_path, 0600)));
  DSEC_TRY(DSEC_SYS("listen", listen(listener.get(), SOMAXCONN)));
  return listener;
}

[[noreturn]] void become_guest(std::span<const std::pair<int, int>> moves) {
  // What it would have as PID 1: the orphans, and no death by a closed pipe.
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  sigprocmask(SIG_BLOCK, &broken_pipe, nullptr);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  int errors = dup(STDERR_FILENO);
  if (keep_only_descriptors(moves, errors)) best_effort(guest::serve(true));
  _exit(1);
}

}  // namespace

Result<Fd> start_guest() {
  DSEC_ASSIGN(const Fd cgroup, make_workload_cgroup());
  DSEC_ASSIGN(const Fd listener, listen_for_calls());
  const std::string own_dir = concat(run_dir, "/", getpid());
  DSEC_TRY(make_dir(AT_FDCWD, own_dir, 0711));
  DSEC_ASSIGN(const Fd own, open_dir(AT_FDCWD, own_dir));
  DSEC_ASSIGN(const Fd null, open_at(AT_FDCWD, "/dev/null", O_RDWR));
  // systemd leaves /dev/pts/ptmx to root, which the guest is.
  DSEC_ASSIGN(const Fd devpts, open_dir(AT_FDCWD, "/dev/pts"));
  DSEC_ASSIGN(const Fd epoll, DSEC_SYS_FD("epoll_create", epoll_create1(EPOLL_CLOEXEC)));
  const auto moves = std::to_array<std::pair<int, int>>({{null.get(), STDIN_FILENO},
                                                         {null.get(), STDOUT_FILENO},
                                                         {null.get(), STDERR_FILENO},
                                                         {listener.get(), inherited::listener},
                                                         {cgroup.get(), inherited::workload_cgroup},
                                                         {null.get(), inherited::oom_events},
                                                         {own.get(), inherited::covered_dir},
                                                         {devpts.get(), inherited::devpts},
                                                         {epoll.get(), inherited::epoll},
                                                         {null.get(), inherited::memory_stat}});
  DSEC_ASSIGN(const pid_t child, DSEC_SYS("fork", fork()));
  if (child == 0) become_guest(moves);
  return DSEC_SYS_FD("pidfd_open", syscall(SYS_pidfd_open, child, 0));
}

Result<Fd> connect_to_guest() { return machine::at_socket(socket_path, ::connect); }

}  // namespace dsec::resident
