#pragma once

#include <csignal>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::cli {

// Takes SIGINT, SIGTERM, SIGHUP, SIGQUIT and SIGWINCH on a thread of its own, so that they are
// answered even while the command is stuck in a write. Unless a handler takes it, any but the last
// runs the clean-ups, newest first, and exits with 128 plus its number. SIGPIPE becomes EPIPE.
//
// Start it before any other thread.
class SignalGuard {
  struct Step {
    int signal;  // 0 for a clean-up
    std::function<bool()> run;
  };

 public:
  // Keeps a step in place. Its end waits for a signal that is being answered, so a step may use
  // whatever outlives its hook, and a command that is being ended reports no errors of that.
  class [[nodiscard]] Hook {
   public:
    Hook(SignalGuard& guard, Step step);
    Hook(const Hook&) = delete;
    Hook& operator=(const Hook&) = delete;
    ~Hook();

   private:
    SignalGuard& guard_;
    std::list<Step>::iterator step_;
  };

  static Result<std::unique_ptr<SignalGuard>> start();
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  ~SignalGuard();

  Hook before_exit(std::function<void()> clean_up);

  // `handler` returns whether it has dealt with the signal.
  Hook on(int signal, std::function<bool()> handler) {
    return {*this, {signal, std::move(handler)}};
  }

 private:
  SignalGuard() = default;
  void watch();
  void answer(int signal);

  Fd signals_;
  Fd stop_;
  std::mutex mutex_;
  std::list<Step> steps_;  // newest first
  std::thread thread_;
};

// Blocks until `fd` can be read. False if `stop`, an eventfd, is written to first.
bool wait_readable(int fd, const Fd& stop);

}  // namespace dsec::cli
