#pragma once

#include "cli/tasks/task_file.h"

// What runs of a task come to. Plain functions of values.
namespace dsec::cli {

// One rollout, with the reference solution or with nothing done.
struct Trial {
  // `unfit`: the task could not be set up or graded. `fault`: the platform failed.
  enum class End : uint8_t { passed, failed, unfit, fault };

  End end = End::fault;
  std::string reason;
  std::string output;  // the tail of the command that `reason` is about
};

// Such as "the set-up exited with 2".
Trial trial_ended_by(std::string_view command, const CommandResult& result, Trial::End end);
Trial trial_ended_by(const Error& error);
Trial judge(const TaskGrade& grade, const GradeResult& graded);

// The runs with the solution, or those without.
struct HalfReport {
  int64_t passed = 0;
  int64_t failed = 0;
  int64_t errors = 0;
  int64_t faults = 0;
  std::string reason;  // of the first run that was not as it should be
  std::string output;

  static void fields(auto& self, auto&& visit) {
    visit("passed", self.passed);
    visit("failed", self.failed);
    visit("errors", self.errors);
    visit("faults", self.faults);
    visit("reason", self.reason);
    visit("output", self.output);
  }
};

enum class Verdict : uint8_t { ok, broken, flaky, platform_fault };
constexpr auto names_of(Verdict /*tag*/) {
  return std::to_array<std::string_view>({"ok", "broken", "flaky", "platform_fault"});
}

struct TaskReport {
  std::string id;
  int64_t line = 0;
  Verdict verdict = Verdict::ok;
  HalfReport solution;
  HalfReport nothing;

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("line", self.line);
    visit("verdict", self.verdict);
    visit("solution", self.solution);
    visit("nothing", self.nothing);
  }
};

TaskReport report_on(const TaskSpec& task, const std::vector<Trial>& with_solution,
                     const std::vector<Trial>& with_nothing);

}  // namespace dsec::cli
