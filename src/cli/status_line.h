#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "base/result.h"
#include "base/units.h"

namespace dsec::cli {

// What a long command is doing, and for how long it has run: one line on standard error, redrawn
// and at last erased. Unless that is a terminal, it writes nothing. `report` may be called
// meanwhile.
//
// It has a thread, so make it after a SignalGuard.
class StatusLine {
 public:
  // It shows after `quiet_seconds`, for work that is mostly over at once.
  explicit StatusLine(std::string text, double quiet_seconds = 0);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { end(); }

  bool is_on_terminal() const { return thread_.joinable(); }
  void set(std::string text);

  // To standard output, above the status.
  Result<int> print_line(std::string_view line);

  void end();

 private:
  void redraw_until_end();
  void draw();
  void erase();

  const Clock::time_point start_ = Clock::now();
  const double quiet_seconds_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool has_ended_ = false;
  bool is_drawn_ = false;
  std::string text_;
  std::thread thread_;
};

}  // namespace dsec::cli
