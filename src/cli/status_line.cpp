#include "cli/status_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/colour.h"
#include "cli/output.h"

namespace dsec::cli {
namespace {

constexpr auto time_between_draws = std::chrono::milliseconds(200);

// A job that was put in the background must not write over the shell's prompt.
bool is_in_foreground() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground <= 0 || foreground == getpgrp();
}

// A line that wraps cannot be erased.
std::string_view cut_to_width(std::string_view line) {
  winsize size = {};
  const bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  line = line.substr(0, (is_known ? size.ws_col : 80) - 1);
  return line.substr(0, valid_utf8_prefix(line));
}

}  // namespace

StatusLine::StatusLine(std::string text, double quiet_seconds)
    : quiet_seconds_(quiet_seconds), text_(std::move(text)) {
  if (!takes_escapes(STDERR_FILENO)) return;
  draw();
  thread_ = std::thread(&StatusLine::redraw_until_end, this);
}

void StatusLine::set(std::string text) {
  const std::lock_guard lock(mutex_);
  text_ = std::move(text);
}

Result<int> StatusLine::print_line(std::string_view line) {
  const std::lock_guard lock(mutex_);
  erase();
  return cli::print_line(line);
}

void StatusLine::end() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    erase();
  }
  ended_.notify_one();
  thread_.join();
}

void StatusLine::redraw_until_end() {
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, time_between_draws, [&] { return has_ended_; })) draw();
}

// The cursor is left at the line's start, so that whatever is written next replaces it.
void StatusLine::draw() {
  const double seconds = seconds_since(start_);
  if (seconds < quiet_seconds_ || !is_in_foreground()) return;
  const std::string age = seconds < 1 ? "" : concat(" (", static_cast<int64_t>(seconds), "s)");
  const std::string line = escaped(text_) + age;
  best_effort(write_out(STDERR_FILENO, concat("\r", cut_to_width(line), erase_rest_of_line, "\r")));
  is_drawn_ = true;
}

void StatusLine::erase() {
  if (std::exchange(is_drawn_, false) && is_in_foreground())
    best_effort(write_out(STDERR_FILENO, erase_rest_of_line));
}

}  // namespace dsec::cli
