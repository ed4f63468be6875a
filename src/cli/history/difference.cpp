#include "cli/history/difference.h"

#include <algorithm>

#include "base/text.h"
#include "cli/history/trajectory.h"
#include "cli/output.h"

namespace dsec::cli {
namespace {

constexpr size_t shown_before_difference = 60;
constexpr size_t shown_of_line = 160;

std::string both_sides(std::string_view what, std::string_view recorded,
                       std::string_view replayed) {
  return concat(what, "\n  recorded: ", escaped(recorded), "\n  replayed: ", escaped(replayed));
}

std::optional<std::string> compare_bytes(std::string_view name, std::string_view recorded,
                                         std::string_view replayed) {
  if (recorded == replayed) return std::nullopt;
  const std::string_view same(recorded.begin(), std::ranges::mismatch(recorded, replayed).in1);
  const size_t start =
      std::max(same.rfind('\n') + 1, same.size() - std::min(same.size(), shown_before_difference));
  auto line_of = [&](std::string_view text) {
    text = text.substr(start, shown_of_line);
    return text.empty() ? "(the end)"
                        : text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  };
  return both_sides(concat(name, " differs at line ", std::ranges::count(same, '\n') + 1),
                    line_of(recorded), line_of(replayed));
}

}  // namespace

bool has_verdict(const StepOutcome& outcome) {
  if (!outcome.error) return outcome.ended_at.has_value();
  return outcome.error->cause != Cause::platform && outcome.error->code != ErrorCode::sandbox_gone;
}

std::optional<std::string> describe_difference(const StepOutcome& recorded,
                                               const StepOutcome& replayed, bool compares_output) {
  if (!has_verdict(recorded)) return std::nullopt;
  const CommandResult* const before = result_in(recorded);
  const CommandResult* const now = result_in(replayed);
  const bool same_ending =
      recorded.error || replayed.error
          ? recorded.error && replayed.error && recorded.error->code == replayed.error->code
          : before == nullptr || now == nullptr ||
                (before->outcome == now->outcome && before->exit_code == now->exit_code);
  if (!same_ending)
    return both_sides("it ended otherwise", ending_text(recorded), ending_text(replayed));
  if (before == nullptr || now == nullptr || !compares_output) return std::nullopt;
  // How far a command gets before its timeout is chance, and an abridged record cannot match.
  if (before->outcome == Outcome::timed_out || (recorded.abridged && before->truncated))
    return std::nullopt;
  if (auto found = compare_bytes("stdout", before->stdout_data.data, now->stdout_data.data))
    return found;
  return compare_bytes("stderr", before->stderr_data.data, now->stderr_data.data);
}

}  // namespace dsec::cli
