#include "cli/signal_guard.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <array>

#include "base/syscall.h"

namespace dsec::cli {

SignalGuard::Hook::Hook(SignalGuard& guard, Step step) : guard_(guard) {
  const std::lock_guard lock(guard_.mutex_);
  step_ = guard_.steps_.insert(guard_.steps_.begin(), std::move(step));
}

SignalGuard::Hook::~Hook() {
  const std::lock_guard lock(guard_.mutex_);
  guard_.steps_.erase(step_);
}

Result<std::unique_ptr<SignalGuard>> SignalGuard::start() {
  sigset_t watched;
  sigemptyset(&watched);
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGWINCH}) sigaddset(&watched, signal);
  struct sigaction on_hang_up = {};
  sigaction(SIGHUP, nullptr, &on_hang_up);
  const bool under_nohup = on_hang_up.sa_handler == SIG_IGN;
  if (!under_nohup) sigaddset(&watched, SIGHUP);

  std::unique_ptr<SignalGuard> guard(new SignalGuard());
  DSEC_ASSIGN(guard->signals_, DSEC_SYS_FD("signalfd", signalfd(-1, &watched, SFD_CLOEXEC)));
  DSEC_ASSIGN(guard->stop_, DSEC_SYS_FD("eventfd", eventfd(0, EFD_CLOEXEC)));
  sigaddset(&watched, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &watched, nullptr);
  guard->thread_ = std::thread(&SignalGuard::watch, guard.get());
  return guard;
}

SignalGuard::~SignalGuard() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

SignalGuard::Hook SignalGuard::before_exit(std::function<void()> clean_up) {
  auto run = [clean_up = std::move(clean_up)] {
    clean_up();
    return false;
  };
  return {*this, {0, std::move(run)}};
}

void SignalGuard::watch() {
  while (wait_readable(signals_.get(), stop_)) {
    signalfd_siginfo info = {};
    if (read(signals_.get(), &info, sizeof info) > 0) answer(static_cast<int>(info.ssi_signo));
  }
}

void SignalGuard::answer(int signal) {
  const std::lock_guard lock(mutex_);
  for (const Step& step : steps_) {
    if (step.signal == signal && step.run()) return;
  }
  if (signal == SIGWINCH) return;
  for (const Step& step : steps_) {
    if (step.signal == 0) step.run();
  }
  _exit(128 + signal);
}

bool wait_readable(int fd, const Fd& stop) {
  std::array waits = {pollfd{.fd = fd, .events = POLLIN},
                      pollfd{.fd = stop.get(), .events = POLLIN}};
  return DSEC_SYS("poll", poll(waits.data(), waits.size(), -1)) && waits[1].revents == 0;
}

}  // namespace dsec::cli
