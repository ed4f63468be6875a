#include "node/read_faults.h"

#include <algorithm>

#include "base/text.h"

namespace dsec::node {
namespace {

std::optional<std::string> excuse(bool gave_up, const layers::ReadTrouble& trouble) {
  if (trouble.failure) return "a read of the sandbox's layers failed: " + *trouble.failure;
  if (gave_up && trouble.outage) return "the sandbox had to wait: " + *trouble.outage;
  return std::nullopt;
}

}  // namespace

TimeSpan span_of(const wire::CommandReport& report, TimeSpan call) {
  const CommandResult& result = report.result;
  if (result.started_at > 0 && report.ended_at >= result.started_at)
    return {result.started_at, report.ended_at};
  // An older guest gives only a length. Unless it had ended before the call, it ended just now.
  const double length = result.wall_seconds + result.stalled_seconds;
  return {std::min(call.from, call.to - length), call.to};
}

Result<CommandResult> judge_command(CommandResult result, const layers::ReadTrouble& trouble) {
  const bool timed_out = result.outcome == Outcome::timed_out;
  if (const auto why = excuse(timed_out, trouble)) {
    return platform_fault(
        concat(timed_out ? "the command timed out, but " : "while the command ran, ", *why));
  }
  // The guest's own count may cover the same moments.
  const double length = result.wall_seconds + result.stalled_seconds;
  result.stalled_seconds = std::min(result.stalled_seconds + trouble.stalled_seconds, length);
  return result;
}

Error judge_error(Error error, bool gave_up, const layers::ReadTrouble& trouble) {
  const auto why = excuse(gave_up, trouble);
  if (!why || error.code == ErrorCode::sandbox_gone) return error;
  if (error.code == ErrorCode::platform_fault && error.message.ends_with(*why)) return error;
  return platform_fault(concat(*why, "; then ", error.message)).error();
}

}  // namespace dsec::node
