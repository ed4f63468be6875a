#include "starter/serve.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>

namespace dsec::starter {
namespace {

// The kernel's own, which unlike the C library's reaches every signal.
using SignalAction = std::array<uintptr_t, 4>;
using SignalActions = std::array<SignalAction, 64>;

using Descriptors = std::array<int, 4>;

void require(long returned) {
  if (returned < 0) give_up(Event::failed, 1);
}

void send_report(const Report& report) {
  if (send(socket_number, &report, sizeof report, MSG_NOSIGNAL) < 0) _exit(1);
}

Descriptors receive_order(Order& order) {
  Descriptors received = {-1, -1, -1, -1};
  iovec part = {&order, sizeof order};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof received)> space{};
  msghdr header = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
  if (recvmsg(socket_number, &header, MSG_CMSG_CLOEXEC) != sizeof order) _exit(0);
  if (const cmsghdr* control = CMSG_FIRSTHDR(&header))
    std::memcpy(received.data(), CMSG_DATA(control), control->cmsg_len - CMSG_LEN(0));
  return received;
}

bool has_handler(const SignalAction& action) { return action[0] > 1; }

// A call can send its namespace's first process only the signals that it handles.
void remove_handlers(SignalActions& saved) {
  const SignalAction by_default{};
  for (size_t index = 0; index < saved.size(); ++index) {
    require(syscall(SYS_rt_sigaction, index + 1, nullptr, &saved[index], 8));
    if (has_handler(saved[index]))
      require(syscall(SYS_rt_sigaction, index + 1, &by_default, nullptr, 8));
  }
}

void restore_handlers(const SignalActions& saved) {
  for (size_t index = 0; index < saved.size(); ++index) {
    if (has_handler(saved[index]))
      require(syscall(SYS_rt_sigaction, index + 1, &saved[index], nullptr, 8));
  }
}

void protect_self() {
  // prlimit wants all three of the target's group ids to equal the caller's, and now none can.
  require(syscall(SYS_setresgid, 0, 0, 1));
  // Holding one capability more than any call keeps calls from changing our priority or CPUs.
  require(prctl(PR_CAPBSET_DROP, CAP_SYS_CHROOT));
  require(prctl(PR_SET_DUMPABLE, 0));
  require(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

void enter_call(int root) {
  require(fchdir(root));
  require(chroot("."));
  require(chdir(workdir));
  require(close(root));
  require(setsid());
  require(syscall(SYS_setresgid, 0, 0, 0));

  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  require(syscall(SYS_capget, &header, sets.data()));
  sets[0].effective = sets[0].permitted &= ~(1U << CAP_SYS_CHROOT);
  require(syscall(SYS_capset, &header, sets.data()));
  require(prctl(PR_SET_DUMPABLE, 1));
}

Report await_end(pid_t child) {
  Report report = {.event = Event::ended};
  rusage usage{};
  // Orphans end here too, and a child that asks to be traced reports its stops.
  for (pid_t ended = 0; ended != child || WIFSTOPPED(report.number);) {
    ended = wait4(-1, &report.number, __WALL, &usage);
    require(ended);
    if (usage.ru_maxrss > report.peak_kib) report.peak_kib = usage.ru_maxrss;
  }
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  report.monotonic_ns = (now.tv_sec * 1'000'000'000) + now.tv_nsec;

  // The kill walks every process of the host, so it is spared when we have no child.
  if (wait4(-1, nullptr, __WALL | WNOHANG, nullptr) >= 0) kill(-1, SIGKILL);
  while (wait4(-1, nullptr, __WALL, &usage) >= 0) {
    if (usage.ru_maxrss > report.peak_kib) report.peak_kib = usage.ru_maxrss;
  }
  if (errno != ECHILD) give_up(Event::failed, 1);
  return report;
}

}  // namespace

void give_up(Event why, int status) {
  send_report({.event = why, .number = errno});
  _exit(status);
}

void serve() {
  SignalActions handlers{};
  remove_handlers(handlers);
  protect_self();
  for (bool is_first = true;; is_first = false) {
    Order order;
    const int root = receive_order(order)[0];
    if (is_first) require(sched_setaffinity(0, sizeof order.cpus, &order.cpus));
    const pid_t child = fork();
    require(child);
    if (child == 0) {
      enter_call(root);
      restore_handlers(handlers);
      return;
    }
    close(root);
    send_report(await_end(child));
  }
}

int await_call() {
  send_report({.event = Event::ready});
  Order order;
  const Descriptors received = receive_order(order);
  for (int number = 0; number < 3; ++number) {
    require(dup2(received[number], number));
    close(received[number]);
  }
  require(sched_setaffinity(0, sizeof order.cpus, &order.cpus));
  return received[3];
}

}  // namespace dsec::starter
