#pragma once

#include <sys/epoll.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "base/units.h"

namespace dsec::guest {

// The guest's event loop. A handler may destroy its own Watch or Timer, and must bear being called
// when nothing is ready.
class Poller {
 public:
  using Handler = std::function<void()>;

  explicit Poller(Fd epoll) : epoll_(std::move(epoll)) {}

  // Waits once, and runs what is due.
  void turn();

  // The clock of all timers.
  Clock::time_point now() const { return stopped_at_.value_or(Clock::now()) - lost_; }
  // By how much it has fallen behind the real one.
  double seconds_lost() const;
  double seconds_after(Clock::time_point start) const;

  // Stops it until `holds`, and any earlier such condition, is false, as seen after any event.
  void stop_clock_while(std::function<bool()> holds);

 private:
  friend class Watch;
  friend class Timer;
  using TimerKey = std::pair<Deadline, uint64_t>;

  int timeout_ms() const;
  void restart_clock_if_free();

  Fd epoll_;
  // By a number that, unlike a descriptor, is not reused while its events are being handled.
  std::unordered_map<uint64_t, std::shared_ptr<Handler>> handlers_;
  uint64_t watches_opened_ = 0;
  std::map<TimerKey, Handler> timers_;
  uint64_t timers_started_ = 0;
  std::vector<std::function<bool()>> clock_holders_;
  std::optional<Clock::time_point> stopped_at_;
  Clock::duration lost_{};
};

// A non-blocking descriptor and the handler for its events.
class Watch {
 public:
  explicit Watch(Poller& poller) : poller_(poller) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { close(); }

  void open(Fd fd, Poller::Handler handler);

  // With 0 even a hang-up goes unreported.
  void wait_for(uint32_t events);

  Fd release();
  void close() { release(); }
  int fd() const { return fd_.get(); }
  bool is_open() const { return fd_.is_open(); }

 private:
  Poller& poller_;
  Fd fd_;
  uint64_t id_ = 0;
  uint32_t events_ = 0;
};

class Timer {
 public:
  explicit Timer(Poller& poller) : poller_(poller) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  // Replaces what was pending.
  void start(double seconds, Poller::Handler handler);
  void cancel() { poller_.timers_.erase(key_); }

 private:
  Poller& poller_;
  Poller::TimerKey key_;
};

}  // namespace dsec::guest
