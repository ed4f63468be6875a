#pragma once

#include <array>

#include "base/result.h"
#include "model/grading.h"
#include "model/sandbox.h"

// A JSON Lines file of tasks. docs/tasks.md describes it.
namespace dsec::cli {

// A table that is saved as JSON has null or "" where a task has nothing. Once read, it is unset.
using OptionalText = std::optional<std::string>;

// Both are by path in the sandbox.
struct TaskFiles {
  StringMap texts;
  StringMap local;  // files or directories on this machine

  static void fields(auto& self, auto&& visit) {
    visit("files", self.texts);
    visit("local_files", self.local);
  }
};

// Its parts take effect in this order.
struct TaskSolution {
  TaskFiles files;
  OptionalText patch;
  OptionalText patch_file;
  OptionalText command;

  static void fields(auto& self, auto&& visit) {
    TaskFiles::fields(self.files, visit);
    visit("patch", self.patch);
    visit("patch_file", self.patch_file);
    visit("command", self.command);
  }
};

struct TaskGrade {
  GradeRequest request;
  TaskFiles files;
  std::optional<std::string> reward_file;  // unset: the exit code decides
  std::optional<double> min_reward;

  static void fields(auto& self, auto&& visit) {
    visit("command", self.request.command.script);
    visit("env", self.request.command.env);
    visit("timeout", self.request.command.timeout);
    TaskFiles::fields(self.files, visit);
    visit("reward_file", self.reward_file);
    visit("min_reward", self.min_reward);
    GradeRequest::fields(self.request, [&](std::string_view name, auto& field) {
      if (name != "command" && name != "files" && name != "request_id") visit(name, field);
    });
  }
};

struct TaskSpec {
  int64_t line = 0;
  std::string id;
  SandboxSpec sandbox;
  OptionalText setup;
  bool scrub = false;
  std::vector<std::string> keep;
  TaskSolution solution;
  double timeout = 1800;  // of the set-up, and of the solution
  TaskGrade grade;

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("sandbox", self.sandbox);
    visit("setup", self.setup);
    visit("scrub", self.scrub);
    visit("keep", self.keep);
    visit("solution", self.solution);
    visit("timeout", self.timeout);
    visit("grade", self.grade);
  }
};

// Local paths start at `directory`. An error names the first few bad lines.
Result<std::vector<TaskSpec>> parse_tasks(std::string_view bytes, const std::string& directory);

struct LoadedFile {
  PlacedFile file;
  bool is_executable = false;
};
Result<std::vector<LoadedFile>> load_files(const TaskFiles& files);
Result<std::string> load_patch(const TaskSolution& solution);

}  // namespace dsec::cli
