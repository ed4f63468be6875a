#include "guest/children.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <sys/ioctl.h>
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

namespace dsec::guest {
namespace {

constexpr int setup_failed = 125;

// Small enough that a pipe carries it whole.
struct FailureReport {
  pid_t pid;
  std::array<char, 252> message;
};

Result<long> fork_into(const Leaf* leaf) {
  clone_args arguments = {.exit_signal = SIGCHLD};
  if (leaf != nullptr) {
    arguments.flags = CLONE_INTO_CGROUP;
    arguments.cgroup = leaf->dir();
  }
  return DSEC_SYS("fork", syscall(SYS_clone3, &arguments, sizeof arguments));
}

[[noreturn]] void report_and_exit(int pipe, const Error& error) {
  FailureReport report = {.pid = getpid()};
  error.message.copy(report.message.data(), report.message.size() - 1);
  best_effort(DSEC_SYS("report", write(pipe, &report, sizeof report)));
  _exit(setup_failed);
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
  // A cgroup v2 at its pid limit refuses births but not moves, and the caller's command must start.
  Result<long> forked = fork_into(&setup.leaf);
  const bool must_move = failed_with(forked, EAGAIN);
  if (must_move) forked = fork_into(nullptr);
  DSEC_ASSIGN(const long child, std::move(forked));
  if (child == 0) {
    int report = failures_write_.get();
    Result<> ready = must_move ? setup.leaf.move_in(0) : Result<>();
    if (ready) ready = set_up_child(setup, report);
    if (!ready) report_and_exit(report, ready.error());
    _exit(body());
  }
  const auto pid = static_cast<pid_t>(child);
  on_exit_.emplace(pid, std::move(on_exit));
  return pid;
}

Result<> Children::set_up_child(const ChildSetup& setup, int& report) const {
  DSEC_TRY(workload_.join_v1_limits());
  DSEC_TRY(DSEC_SYS("make a cgroup namespace", unshare(CLONE_NEWCGROUP)));
  choose_cpus_for(0);
  DSEC_TRY(DSEC_SYS("setsid", setsid()));
  if (setup.input_is_terminal) {
    DSEC_TRY(DSEC_SYS("take the terminal", ioctl(setup.descriptors[0].first, TIOCSCTTY, 0)));
  }
  DSEC_TRY(DSEC_SYS("fchdir", fchdir(setup.directory)));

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
    failures_[report.pid] = report.message.data();
  }
  const auto failure = failures_.extract(pid);
  if (!failure) return status;
  return platform_fault(concat("could not start a process: ", failure.mapped()));
}

}  // namespace dsec::guest
