#pragma once

#include "model/grading.h"
#include "model/input.h"
#include "model/sandbox.h"

namespace dsec {

enum class StepKind : uint8_t {
  run,
  spawn,
  wait,
  feed,
  signal,
  kill,
  write_file,
  upload,
  move,
  remove,
  set_network,
  set_baseline,
  fork,
  grade,
  input,
  screenshot
};
constexpr auto names_of(StepKind /*tag*/) {
  return std::to_array<std::string_view>({"run", "spawn", "wait", "feed", "signal", "kill",
                                          "write_file", "upload", "move", "remove", "set_network",
                                          "set_baseline", "fork", "grade", "input", "screenshot"});
}

// What was asked. docs/trajectories.md says which fields each kind has.
struct StepRequest {
  StepKind kind = StepKind::run;
  double started_at = 0;  // Unix seconds
  std::optional<CommandSpec> command;
  std::optional<std::string> process;
  std::optional<FileRequest> file;
  std::optional<NetworkRules> network;
  std::optional<GradeRequest> grade;
  std::optional<int64_t> signal;
  bool close_stdin = false;
  std::optional<InputRequest> input;

  static void fields(auto& self, auto&& visit) {
    visit("kind", self.kind);
    visit("started_at", self.started_at);
    visit("command", self.command);
    visit("process", self.process);
    visit("file", self.file);
    visit("network", self.network);
    visit("grade", self.grade);
    visit("signal", self.signal);
    visit("close_stdin", self.close_stdin);
    visit("input", self.input);
  }
};

// What came of it.
struct StepOutcome {
  std::optional<double> ended_at;  // unset while it is under way, or if its end was never seen
  std::optional<Error> error;
  std::optional<CommandResult> result;
  std::optional<ProcessInfo> spawned;
  std::optional<GradeResult> graded;
  Bytes patch;
  std::vector<std::string> forks;
  int64_t content_size = 0;
  bool abridged = false;  // a limit left out its content, its patch or part of its output

  static void fields(auto& self, auto&& visit) {
    visit("ended_at", self.ended_at);
    visit("error", self.error);
    visit("result", self.result);
    visit("spawned", self.spawned);
    visit("graded", self.graded);
    visit("patch", self.patch);
    visit("forks", self.forks);
    visit("content_size", self.content_size);
    visit("abridged", self.abridged);
  }
};

struct Step {
  int64_t number = 0;  // from 1, in the order in which they began
  StepRequest request;
  Bytes content;  // of a file, a tar, a feed or a screenshot
  StepOutcome outcome;

  static void fields(auto& self, auto&& visit) {
    visit("number", self.number);
    StepRequest::fields(self.request, visit);
    visit("content", self.content);
    StepOutcome::fields(self.outcome, visit);
  }
};

struct Annotations {
  StringMap items;  // JSON texts

  static void fields(auto& self, auto&& visit) { visit("items", self.items); }
};

struct TrajectoryRequest {
  int64_t after = 0;
  bool with_content = true;
};

struct TrajectoryPage {
  SandboxInfo sandbox;
  std::vector<Step> items;
  bool more = false;

  static void fields(auto& self, auto&& visit) {
    visit("sandbox", self.sandbox);
    visit("items", self.items);
    visit("more", self.more);
  }
};

// The first line of a trajectory as JSON Lines. Each later one is a Step.
struct TrajectoryHeading {
  int64_t format = 1;
  SandboxInfo sandbox;

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("sandbox", self.sandbox);
  }
};

}  // namespace dsec
