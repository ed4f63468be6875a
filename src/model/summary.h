#pragma once

#include "model/job.h"
#include "model/sandbox.h"
#include "model/stats.h"

// Brief rows, for looking through thousands of sandboxes.
namespace dsec {

// The kinds of event that make a rollout worth a look.
inline constexpr auto flag_kinds = std::to_array<std::string_view>(
    {"grade_flag", "lookup_denied", "connection_denied", "package_denied", "wrecked"});

struct SandboxSummary {
  std::string id;
  std::string node;
  std::string backend;
  SandboxState state = SandboxState::created;
  std::optional<EndReason> end_reason;
  double created_at = 0;  // to the millisecond, which survives any JSON parser
  std::optional<double> ended_at;
  std::string image;
  std::optional<std::string> workspace;
  std::optional<std::string> job;
  StringMap labels;  // the short ones
  Counts flags;      // by `flag_kinds`

  static SandboxSummary of(const SandboxInfo& info);
  // Sorts as they were made.
  std::string cursor() const;

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("node", self.node);
    visit("backend", self.backend);
    visit("state", self.state);
    visit("end_reason", self.end_reason);
    visit("created_at", self.created_at);
    visit("ended_at", self.ended_at);
    visit("image", self.image);
    visit("workspace", self.workspace);
    visit("job", self.job);
    visit("labels", self.labels);
    visit("flags", self.flags);
  }
};

struct SummaryFilter {
  std::optional<std::string> job;
  std::optional<SandboxState> state;
  std::optional<std::string> flag;  // a kind, or "any"
  std::string search;               // the start of an id, or part of a job, an image or a label
  std::string after;
  size_t limit = 100;

  bool matches_but_for_flags(const SandboxSummary& summary) const;
  bool matches_flags(const SandboxSummary& summary) const;
};

struct SummaryPage {
  std::vector<SandboxSummary> items;  // newest first
  int64_t total = 0;                  // of all pages
  std::optional<std::string> next;    // to pass as `after`, unless it is the last
  std::vector<std::string> unanswered;

  // Sorts the items, and keeps those of the page that `filter` asks for.
  void cut(const SummaryFilter& filter);

  static void fields(auto& self, auto&& visit) {
    visit("items", self.items);
    visit("total", self.total);
    visit("next", self.next);
    visit("unanswered", self.unanswered);
  }
};

struct JobSummary {
  std::string name;
  Counts sandboxes;  // by state
  int64_t flagged = 0;
  std::optional<LeaseState> lease;
  double last_created_at = 0;

  void add(const JobSummary& more);

  static void fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("sandboxes", self.sandboxes);
    visit("flagged", self.flagged);
    visit("lease", self.lease);
    visit("last_created_at", self.last_created_at);
  }
};

struct JobList {
  std::vector<JobSummary> items;
  std::vector<std::string> unanswered;

  // The thousand that made a sandbox last, in that order.
  static JobList latest_of(std::map<std::string, JobSummary> jobs);

  static void fields(auto& self, auto&& visit) {
    visit("items", self.items);
    visit("unanswered", self.unanswered);
  }
};

}  // namespace dsec
