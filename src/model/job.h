#pragma once

#include "model/command.h"

namespace dsec {

// Where a worker's sandbox finds the API, and the service that its network rules need for that.
inline constexpr std::string_view api_service = "dsec-api";
inline constexpr std::string_view api_url_for_workers = "http://dsec-api.dsec.internal";

struct ExtendRequest {
  double seconds = 0;

  static void fields(auto& self, auto&& visit) { visit("seconds", self.seconds); }
};

struct LeaseRequest {
  std::string holder;                   // the caller's name for itself
  double ttl = 60;                      // seconds with no renewal, after which the job is paused
  std::optional<double> grace = 86400;  // seconds after that until it is stopped; null: never

  static void fields(auto& self, auto&& visit) {
    visit("holder", self.holder);
    visit("ttl", self.ttl);
    visit("grace", self.grace);
  }
};

enum class LeaseState : uint8_t { held, lapsed, expired };
constexpr auto names_of(LeaseState /*tag*/) {
  return std::to_array<std::string_view>({"held", "lapsed", "expired"});
}

struct JobInfo {
  std::string name;
  std::map<std::string, int64_t> sandboxes;  // by state, but for the removed
  std::optional<LeaseState> lease;
  std::optional<double> stops_at;       // Unix seconds, once its lease has lapsed
  int64_t workers = 0;                  // that have yet to give a result
  int64_t results = 0;                  // that have yet to be acknowledged
  std::vector<std::string> unanswered;  // the nodes that these counts lack

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("sandboxes", self.sandboxes);
    visit("lease", self.lease);
    visit("stops_at", self.stops_at);
    visit("workers", self.workers);
    visit("results", self.results);
    visit("unanswered", self.unanswered);
  }
};

enum class JobAction : uint8_t { pause, resume, stop };
constexpr auto names_of(JobAction /*tag*/) {
  return std::to_array<std::string_view>({"pause", "resume", "stop"});
}

struct JobActionResult {
  int64_t sandboxes = 0;
  std::vector<std::string> warnings;

  static void fields(auto& self, auto&& visit) {
    visit("sandboxes", self.sandboxes);
    visit("warnings", self.warnings);
  }
};

struct WorkerRequest {
  std::string sandbox;  // of the job
  CommandSpec command;

  static void fields(auto& self, auto&& visit) {
    visit("sandbox", self.sandbox);
    visit("command", self.command);
  }
};

// How a worker ended: its program's `result`, or the `error` that took its place.
struct RolloutResult {
  int64_t cursor = 0;  // grows, in the order in which they ended
  std::string worker;
  std::vector<std::string> sandboxes;  // those that it made
  double ended_at = 0;
  std::optional<CommandResult> result;
  std::optional<Error> error;
  StringMap annotations;  // the worker's, as JSON texts

  static void fields(auto& self, auto&& visit) {
    visit("cursor", self.cursor);
    visit("worker", self.worker);
    visit("sandboxes", self.sandboxes);
    visit("ended_at", self.ended_at);
    visit("result", self.result);
    visit("error", self.error);
    visit("annotations", self.annotations);
  }
};

}  // namespace dsec
