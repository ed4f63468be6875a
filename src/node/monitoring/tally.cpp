#include "node/monitoring/tally.h"

namespace dsec::node {

void Tally::note_error(Errors& errors, const Error& error) {
  errors.add(error.code);
  if (error.cause == Cause::platform && error.code != ErrorCode::overloaded) ++faults_;
}

void Tally::note_fncall(Outcome outcome, double delay_seconds) {
  fncalls_.add(outcome);
  fncall_delay_.add(delay_seconds);
}

Activity Tally::read() const {
  Activity activity = {.creates = creates_.read(),
                       .failed_creates = failed_creates_.read(),
                       .ends = ends_.read(),
                       .commands = commands_.read(),
                       .fncalls = fncalls_.read(),
                       .grades = {{"clean", clean_grades_}, {"flagged", flagged_grades_}},
                       .faults = faults_,
                       .reclaimed_bytes = reclaimed_bytes_,
                       .create_latency = create_latency_.read(),
                       .command_delay = command_delay_.read(),
                       .fncall_delay = fncall_delay_.read()};
  activity.fncalls["judged"] = judgings_;
  add_counts(activity.commands, failed_commands_.read());
  add_counts(activity.fncalls, failed_fncalls_.read());
  add_counts(activity.grades, failed_grades_.read());
  return activity;
}

}  // namespace dsec::node
