#pragma once

#include "base/result.h"
#include "model/command.h"
#include "model/sandbox.h"
#include "telemetry/counters.h"

namespace dsec::node {

// Counts what the node does. Safe from any thread.
class Tally {
 public:
  void note_made(BackendKind backend, int64_t count) { creates_.add(backend, count); }
  void note_create(double seconds) { create_latency_.add(seconds); }
  void note_failed_create(const Error& error) { note_error(failed_creates_, error); }
  void note_end(EndReason reason) { ends_.add(reason); }

  void note_command(Outcome outcome) { commands_.add(outcome); }
  void note_command_delay(double seconds) { command_delay_.add(seconds); }
  void note_failed_command(const Error& error) { note_error(failed_commands_, error); }
  void note_fncall(Outcome outcome, double delay_seconds);
  void note_judging() { ++judgings_; }
  void note_failed_fncall(const Error& error) { note_error(failed_fncalls_, error); }
  void note_grade(bool is_flagged) { ++(is_flagged ? flagged_grades_ : clean_grades_); }
  void note_failed_grade(const Error& error) { note_error(failed_grades_, error); }
  void note_reclaimed(int64_t bytes) { reclaimed_bytes_ += std::max<int64_t>(bytes, 0); }

  Activity read() const;

 private:
  using Errors = telemetry::CountsBy<ErrorCode>;
  void note_error(Errors& errors, const Error& error);

  telemetry::CountsBy<BackendKind> creates_;
  telemetry::CountsBy<EndReason> ends_;
  telemetry::CountsBy<Outcome> commands_;
  telemetry::CountsBy<Outcome> fncalls_;
  Errors failed_creates_;
  Errors failed_commands_;
  Errors failed_fncalls_;
  Errors failed_grades_;
  std::atomic<int64_t> judgings_ = 0;
  std::atomic<int64_t> clean_grades_ = 0;
  std::atomic<int64_t> flagged_grades_ = 0;
  std::atomic<int64_t> faults_ = 0;
  std::atomic<int64_t> reclaimed_bytes_ = 0;
  telemetry::Timer create_latency_;
  telemetry::Timer command_delay_;
  telemetry::Timer fncall_delay_;
};

}  // namespace dsec::node
