#include "guest/children.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/descriptors.h"
#include "base/syscall.h"
#include "base/text.h"
#include "guest/clone.h"

namespace dsec::guest {
namespace {

constexpr int setup_failed = 125;

// Small enough that a pipe carries it whole.
struct FailureReport {
  pid_t pid;
  Cause cause;
  std::array<char, 251> message;
};

// Every process of the sandbox descends from the guest.
bool is_alone() {
  siginfo_t ignored{};
  return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 && errno == ECHILD;
}

[[noreturn]] void report_and_exit(int pipe, const Error& error) {
  // By now the child is under the sandbox's memory limit.
  FailureReport report = {.pid = getpid(),
                          .cause = error.system_errno == ENOMEM ? Cause::sandbox : error.cause};
  error.message.copy(report.message.data(), report.message.size() - 1);
  best_effort(DSEC_SYS("report", write(pipe, &report, sizeof report)));
  _exit(setup_failed);
}

// The sandbox can make these steps fail, and must not gain a platform fault by it.
Result<> settle_in(const ChildSetup& setup, int& report) {
  DSEC_TRY(DSEC_SYS("enter its directory", fchdir(setup.directory)));
  const Account& account = setup.account;
  DSEC_TRY(DSEC_SYS("setgroups", setgroups(account.groups.size(), account.groups.data())));
  DSEC_TRY(DSEC_SYS("setresgid", setresgid(account.gid, account.gid, account.gid)));
  DSEC_TRY(DSEC_SYS("setresuid", setresuid(account.uid, account.uid, account.uid)));

  sigset_t none;
  sigemptyset(&none);
  DSEC_TRY(DSEC_SYS("unblock signals", sigprocmask(SIG_SETMASK, &none, nullptr)));

  // Closed before the exec, not by it: a program's path could lead through /proc/self/fd.
  return keep_only_descriptors(setup.descriptors, report);
}

}  // namespace

Result<> Children::open() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  DSEC_TRY(DSEC_SYS("block SIGCHLD", sigprocmask(SIG_SETMASK, &signals, nullptr)));
  DSEC_ASSIGN(Fd exits,
              DSEC_SYS_FD("signalfd", signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC)));
  exits_.open(std::move(exits), [this] { reap(); });
  exits_.wait_for(EPOLLIN);

  DSEC_ASSIGN(std::tie(failures_read_, failures_write_), make_pipe(O_NONBLOCK));

  cpu_set_t allowed;
  DSEC_TRY(DSEC_SYS("sched_getaffinity", sched_getaffinity(0, sizeof allowed, &allowed)));
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) host_cpus_.push_back(cpu);
  }
  return {};
}

void Children::choose_cpus_for(pid_t pid) const {
  if (cpu_count_ >= host_cpus_.size()) return;
  const size_t first = std::ranges::lower_bound(host_cpus_, sched_getcpu()) - host_cpus_.begin();
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (size_t step = 0; step < cpu_count_; ++step) {
    CPU_SET(host_cpus_[(first + step) % host_cpus_.size()], &chosen);
  }
  // The quota is the limit, so a CPU that has gone away costs only the count.
  sched_setaffinity(pid, sizeof chosen, &chosen);
}

Result<pid_t> Children::start(const ChildSetup& setup, const std::function<int()>& body,
                              OnExit on_exit) {
  // Any other process could stop the child, or use up its CPU quota, and so hold the guest.
  const Memory memory = setup.execs && is_alone() ? Memory::borrowed : Memory::copied;
  bool must_move = false;
  const std::function<void()> child = [&] {
    int report = failures_write_.get();
    Result<> ready = must_move ? setup.leaf.move_in(0) : Result<>();
    if (ready) ready = set_up_child(setup, report);
    if (!ready) report_and_exit(report, ready.error());
    _exit(body());
  };
  Result<pid_t> started = clone_child(setup.leaf.dir(), memory, child);
  // A cgroup v2 at its pid limit refuses births but not moves, and the caller's command must start.
  must_move = failed_with(started, EAGAIN);
  if (must_move) started = clone_child(-1, Memory::copied, child);
  // A child that changed its user on our memory has reset this to the host's setting.
  if (memory == Memory::borrowed) prctl(PR_SET_DUMPABLE, 0);
  if (started) on_exit_.emplace(*started, std::move(on_exit));
  return started;
}

Result<> Children::set_up_child(const ChildSetup& setup, int& report) const {
  DSEC_TRY(workload_.join_v1_limits());
  if (hides_cgroups_) DSEC_TRY(DSEC_SYS("make a cgroup namespace", unshare(CLONE_NEWCGROUP)));
  choose_cpus_for(0);
  if (!setup.input_is_terminal) {
    // Not a session, for which the kernel would make a scheduling group.
    DSEC_TRY(DSEC_SYS("setpgid", setpgid(0, 0)));
  } else {
    DSEC_TRY(DSEC_SYS("setsid", setsid()));
    DSEC_TRY(DSEC_SYS("take the terminal", ioctl(setup.descriptors[0].first, TIOCSCTTY, 0)));
  }
  if (Result<> settled = settle_in(setup, report); !settled)
    return caused_by(Cause::sandbox, Failure(settled.error()));
  return {};
}

void Children::write_off(pid_t pid) {
  if (auto entry = on_exit_.extract(pid)) entry.mapped()(W_EXITCODE(0, SIGKILL));
}

void Children::reap() {
  signalfd_siginfo ignored{};
  best_effort(DSEC_SYS("read", read(exits_.fd(), &ignored, sizeof ignored)));
  // Bounded, so that a stream of dying orphans cannot hold off a timeout.
  for (int budget = 256; budget > 0; --budget) {
    int status = 0;
    const pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
    if (pid <= 0) return;
    if (WIFSTOPPED(status)) {
      // It called PTRACE_TRACEME, which made us its tracer.
      syscall(SYS_ptrace, PTRACE_DETACH, pid, 0,
              WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
    } else if (auto entry = on_exit_.extract(pid)) {
      entry.mapped()(explain(pid, status));
    }
  }
  kill(getpid(), SIGCHLD);
}

Result<int> Children::explain(pid_t pid, int status) {
  if (!WIFEXITED(status) || WEXITSTATUS(status) != setup_failed) return status;
  FailureReport report{};
  while (read(failures_read_.get(), &report, sizeof report) == sizeof report) {
    failures_[report.pid] = {
        .message = concat("could not start a process: ", report.message.data()),
        .cause = report.cause};
  }
  const auto failure = failures_.extract(pid);
  if (!failure) return status;
  return Failure(failure.mapped());
}

}  // namespace dsec::guest
