#include "cli/tasks/verdict.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "json/json.h"

namespace dsec::cli {
namespace {

using End = Trial::End;

constexpr size_t tail_lines = 15;
constexpr size_t tail_bytes = 2 * KiB;
constexpr size_t most_paths_named = 3;

std::string tail_of(std::string_view output) {
  output.remove_prefix(output.size() - std::min(output.size(), tail_bytes));
  while (output.ends_with('\n')) output.remove_suffix(1);
  while (static_cast<size_t>(std::ranges::count(output, '\n')) >= tail_lines) {
    output.remove_prefix(output.find('\n') + 1);
  }
  return std::string(output);
}

std::string ending_of(const CommandResult& result) {
  if (result.outcome == Outcome::timed_out) return "timed out";
  if (result.outcome == Outcome::out_of_memory) return "ran out of memory";
  if (result.signal) return concat("was killed by signal ", *result.signal);
  return concat("exited with ", result.exit_code.value_or(0));
}

struct RewardObject {
  std::optional<double> reward;

  static void fields(auto& self, auto&& visit) { visit("reward", self.reward); }
};

std::optional<double> reward_in(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end() && std::isfinite(number)) return number;
  return json::parse<RewardObject>(text, json::Unknown::ignore).value_or(RewardObject()).reward;
}

// The usual reason why a solution that works by hand fails here. Flagged paths come first.
std::string left_out_note(const GradeResult& graded) {
  std::vector<std::string> paths;
  auto name = [&](const Bytes& path) {
    if (paths.size() < most_paths_named && std::ranges::count(paths, quote(path.data)) == 0) {
      paths.push_back(quote(path.data));
    }
  };
  for (const GradeFlag& flag : graded.flags) {
    if (!flag.let_in) name(flag.path);
  }
  for (const Change& change : graded.left_out) {
    if (change.file_kind != FileKind::directory) name(change.path);
  }
  return paths.empty() ? "" : "; the grade left out changes such as " + join(paths, ", ");
}

Trial by_reward(const TaskGrade& grade, const GradeResult& graded, Trial trial) {
  const auto file = std::ranges::find(graded.files, *grade.reward_file, &PlacedFile::path);
  if (file == graded.files.end()) {
    trial.reason += " and wrote no " + quote(*grade.reward_file);
    return trial;
  }
  if (const std::optional<double> reward = reward_in(file->content.data)) {
    trial.end = *reward >= grade.min_reward.value_or(1) ? End::passed : End::failed;
    trial.reason = concat("the reward was ", *reward);
  } else if (graded.result.outcome == Outcome::exited) {
    trial.end = End::unfit;
    trial.reason = concat(quote(file->path), " holds no number, but ", quote(file->content.data));
  }
  return trial;
}

HalfReport sum_up(const std::vector<Trial>& trials, End expected) {
  auto count = [&](End end) { return std::ranges::count(trials, end, &Trial::end); };
  HalfReport half = {count(End::passed), count(End::failed), count(End::unfit), count(End::fault)};
  auto telling = std::ranges::find_if(
      trials, [&](const Trial& trial) { return trial.end != expected && trial.end != End::fault; });
  if (telling == trials.end()) telling = std::ranges::find(trials, End::fault, &Trial::end);
  if (telling == trials.end()) return half;
  half.reason = telling->reason;
  half.output = telling->output;
  return half;
}

}  // namespace

Trial trial_ended_by(std::string_view command, const CommandResult& result, End end) {
  return {end, concat(command, " ", ending_of(result)), tail_of(result.stdout_data.data)};
}

Trial trial_ended_by(const Error& error) {
  // Such as a store too full to pull the image.
  const bool lacks_room = error.code == ErrorCode::quota_exceeded && error.cause != Cause::sandbox;
  const bool says_nothing_of_the_task =
      error.cause == Cause::platform || lacks_room || error.code == ErrorCode::overloaded ||
      error.code == ErrorCode::unauthenticated || error.reason == EndReason::stopped;
  return {says_nothing_of_the_task ? End::fault : End::unfit, error.message};
}

Trial judge(const TaskGrade& grade, const GradeResult& graded) {
  const CommandResult& result = graded.result;
  Trial trial = trial_ended_by("the verifier", result, End::failed);
  // A trainer gets the file, and pays, even if the verifier then hangs or is killed.
  if (grade.reward_file) {
    trial = by_reward(grade, graded, std::move(trial));
  } else if (result.outcome == Outcome::exited && result.exit_code == 0) {
    trial.end = End::passed;
  }
  if (trial.end == End::failed) trial.reason += left_out_note(graded);
  return trial;
}

TaskReport report_on(const TaskSpec& task, const std::vector<Trial>& with_solution,
                     const std::vector<Trial>& with_nothing) {
  TaskReport report = {.id = task.id,
                       .line = task.line,
                       .solution = sum_up(with_solution, End::passed),
                       .nothing = sum_up(with_nothing, End::failed)};
  const HalfReport& solution = report.solution;
  const HalfReport& nothing = report.nothing;
  const int64_t runs = std::ssize(with_solution);
  const int64_t wrong_with = solution.failed + solution.errors;
  const int64_t wrong_without = nothing.passed + nothing.errors;
  if (wrong_with == runs || wrong_without == runs) {
    report.verdict = Verdict::broken;
  } else if ((wrong_with > 0 && solution.passed > 0) || (wrong_without > 0 && nothing.failed > 0)) {
    report.verdict = Verdict::flaky;
  } else if (solution.faults + nothing.faults > 0) {
    report.verdict = Verdict::platform_fault;
  }
  return report;
}

}  // namespace dsec::cli
