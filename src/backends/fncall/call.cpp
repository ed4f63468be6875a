#include "backends/fncall/call.h"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>

#include "backends/fncall/call_files.h"
#include "backends/fncall/meter.h"
#include "base/descriptors.h"
#include "base/syscall.h"
#include "base/text.h"
#include "guest/output_buffer.h"
#include "jail/ids.h"

namespace dsec::backends {
namespace {

using starter::Event;

constexpr double wanted_check_seconds = 0.05;
constexpr double least_check_seconds = 0.002;

// A call that others keep from the CPU gets its time back, but not for ever.
constexpr double most_stretch = 10;
constexpr double stretch_allowance_seconds = 30;

// We keep the write end too, so that only bytes wake us.
class Output {
 public:
  explicit Output(size_t limit) : kept_(limit) {}

  Result<> open() {
    DSEC_ASSIGN(std::tie(ours_, theirs_), make_pipe());
    // A program that reopens /dev/stdout must own what is behind it.
    DSEC_TRY(DSEC_SYS("chown", fchown(ours_.get(), jail::sandbox_root, jail::sandbox_root)));
    return set_non_blocking(ours_.get());
  }

  // False if the pipe was empty.
  bool read_some() {
    std::array<char, 64 * KiB> bytes;
    const ssize_t count = read(ours_.get(), bytes.data(), bytes.size());
    if (count > 0) kept_.append({bytes.data(), static_cast<size_t>(count)});
    return count > 0;
  }

  int ours() const { return ours_.get(); }
  int theirs() const { return theirs_.get(); }
  guest::OutputBuffer& kept() { return kept_; }

 private:
  Fd ours_;
  Fd theirs_;
  guest::OutputBuffer kept_;
};

std::string command_of(const Step& step) {
  const std::string end(1, '\0');
  std::string text = concat(step.argv.size(), end);
  for (const std::string& argument : step.argv) text += argument + end;
  for (const auto& [name, value] : step.env) text += concat(name, "=", value, end);
  return text;
}

class RunningCall {
 public:
  RunningCall(Slot& slot, const Step& step)
      : slot_(slot),
        step_(step),
        limits_(step.limits),
        meter_(slot, limits_.cpu_cores),
        out_(limits_.output_bytes),
        err_(limits_.output_bytes) {}

  Result<> begin(const cpu_set_t& cpus) {
    DSEC_TRY(out_.open());
    DSEC_TRY(err_.open());
    DSEC_ASSIGN(const Fd input, make_memory_file(step_.input));
    DSEC_ASSIGN(const Fd command, slot_.is_warm() ? Fd() : make_memory_file(command_of(step_)));
    std::vector descriptors = {input.get(), out_.theirs(), err_.theirs()};
    if (command.is_open()) descriptors.push_back(command.get());
    result_.started_at = unix_seconds();
    began_ = Clock::now();
    return slot_.begin_call(cpus, descriptors);
  }

  Result<> await_end() {
    std::array<pollfd, 3> watched = {
        {{slot_.socket(), POLLIN}, {out_.ours(), POLLIN}, {err_.ours(), POLLIN}}};
    Deadline check_at = next_check(0, 0);
    while (!has_ended_) {
      const auto wait = std::chrono::ceil<std::chrono::milliseconds>(check_at - Clock::now());
      DSEC_TRY(DSEC_SYS("poll", poll(watched.data(), watched.size(),
                                     static_cast<int>(std::max<int64_t>(wait.count(), 0)))));
      if (watched[1].revents != 0) out_.read_some();
      if (watched[2].revents != 0) err_.read_some();
      if (watched[0].revents != 0) {
        DSEC_TRY(take_report());
      } else if (limits_.ends_at_output_limit && out_.kept().truncated()) {
        DSEC_TRY(cut_short());
        note_signal(SIGKILL);
      } else if (Clock::now() >= check_at) {
        DSEC_ASSIGN(check_at, check_limits());
      }
    }
    return {};
  }

  Result<StepResult> conclude() {
    while (out_.read_some() || err_.read_some()) {
    }
    if (!starter_has_ended_ && result_.cpu_seconds > limits_.cpu_seconds.value_or(INFINITY))
      note_timeout();
    DSEC_TRY(blame_memory());
    if (starter_has_ended_ && result_.outcome != Outcome::out_of_memory)
      return platform_fault("the call's sandbox was killed from the host");
    result_.stdout_data.data = out_.kept().head_and_tail();
    result_.stderr_data.data = err_.kept().head_and_tail();
    result_.stdout_size = static_cast<int64_t>(out_.kept().size());
    result_.stderr_size = static_cast<int64_t>(err_.kept().size());
    result_.truncated = out_.kept().truncated() || err_.kept().truncated();
    return StepResult{.result = std::move(result_),
                      .could_not_execute = could_not_execute_,
                      .mounted_at = slot_.mounted_at()};
  }

 private:
  Deadline next_check(double wall_used, double cpu_used) const {
    double seconds = std::min(wanted_check_seconds, limits_.wall_seconds - wall_used);
    if (limits_.cpu_seconds)
      seconds = std::min(seconds, (*limits_.cpu_seconds - cpu_used) / std::ceil(limits_.cpu_cores));
    return after_seconds(std::max(seconds, least_check_seconds));
  }

  Result<Deadline> check_limits() {
    DSEC_TRY(step_.may_go_on());
    const double elapsed = seconds_since(began_);
    const bool is_late = elapsed >= limits_.wall_seconds;
    const double cpu = is_late || limits_.cpu_seconds ? meter_.cpu_seconds() : 0;
    const double stalled = is_late ? meter_.stalled_seconds(elapsed, cpu) : 0;
    if (elapsed - stalled >= limits_.wall_seconds || cpu > limits_.cpu_seconds.value_or(INFINITY)) {
      DSEC_TRY(cut_short());
      note_timeout();
    } else if (elapsed > (most_stretch * limits_.wall_seconds) + stretch_allowance_seconds) {
      return overloaded("others kept the call from the CPU for most of its time");
    }
    return next_check(elapsed - stalled, cpu);
  }

  void stop_clocks(Clock::time_point ended) {
    has_ended_ = true;
    const double elapsed = std::chrono::duration<double>(ended - began_).count();
    result_.cpu_seconds = meter_.cpu_seconds();
    result_.stalled_seconds = meter_.stalled_seconds(elapsed, result_.cpu_seconds);
    result_.wall_seconds = elapsed;
  }

  Result<> cut_short() {
    stop_clocks(Clock::now());
    result_.peak_memory_bytes = meter_.peak_memory_bytes();
    return slot_.kill();
  }

  void note_timeout() {
    result_.outcome = Outcome::timed_out;
    result_.exit_code = result_.signal = std::nullopt;
  }

  void note_signal(int number) {
    result_.outcome = Outcome::signaled;
    result_.signal = number;
    result_.exit_code = 128 + number;
  }

  Result<> take_report() {
    const Result<starter::Report> report = slot_.receive_report();
    if (failed_with(report, ECONNRESET)) {
      // The starter shares the call's limit, so the kernel may choose it.
      starter_has_ended_ = true;
      DSEC_TRY(cut_short());
      result_.peak_memory_bytes = limits_.memory_mb * static_cast<int64_t>(MiB);
      note_signal(SIGKILL);
      return {};
    }
    DSEC_TRY(report);
    if (report->event == Event::cannot_execute) {
      const int why_not = report->number;
      could_not_execute_ =
          why_not == ENOENT || why_not == ENOTDIR || why_not == EACCES || why_not == ENOEXEC;
      const Failure why = system_failure("cannot run " + quote(step_.argv.at(0)), why_not);
      err_.kept().append(why.error().message + "\n");
      return {};
    }
    if (report->event != Event::ended) return system_failure("begin a call", report->number);

    const Clock::time_point ended(std::chrono::nanoseconds(report->monotonic_ns));
    stop_clocks(std::clamp(ended, began_, Clock::now()));
    result_.peak_memory_bytes = std::clamp<int64_t>(report->peak_kib, 0, INT64_MAX >> 10) << 10;
    result_.exit_code = WEXITSTATUS(report->number);
    if (WIFSIGNALED(report->number)) note_signal(WTERMSIG(report->number));
    return {};
  }

  Result<> blame_memory() {
    const jail::MemoryKills kills = slot_.memory_kills();
    if (kills.count == 0) return {};
    if (!kills.at_own_limit)
      return platform_fault("the node was out of memory, and killed the call");
    // A program may get over the loss of a child, or wait for it in vain.
    if (starter_has_ended_ || (result_.outcome != Outcome::timed_out && !result_.ok()))
      result_.outcome = Outcome::out_of_memory;
    return {};
  }

  Slot& slot_;
  const Step& step_;
  const StepLimits& limits_;
  Meter meter_;
  Output out_;
  Output err_;
  Clock::time_point began_;
  RunResult result_;
  bool has_ended_ = false;
  bool starter_has_ended_ = false;
  bool could_not_execute_ = false;
};

}  // namespace

Result<StepResult> run_call(Slot& slot, const Step& step, const cpu_set_t& cpus) {
  DSEC_TRY(slot.set_limits(step.limits));
  DSEC_TRY(place_files(slot.root(), step.files));
  RunningCall call(slot, step);
  DSEC_TRY(call.begin(cpus));
  if (Result<> ended = call.await_end(); !ended) {
    best_effort(slot.kill());
    return Failure(std::move(ended.error()));
  }
  DSEC_ASSIGN(StepResult done, call.conclude());
  DSEC_ASSIGN(done.fetched, fetch_files(slot.root(), step.fetch));
  if (step.keeps_new_files && done.result.ok()) {
    DSEC_ASSIGN(done.new_files, find_new_files(slot.root(), step.files));
  }
  return done;
}

}  // namespace dsec::backends
