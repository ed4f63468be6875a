#include "node/monitoring/local_monitor.h"

#include <cmath>
#include <unordered_set>

namespace dsec::node {
namespace {

constexpr double least_seconds_between_sharings = 2;
// So that a timer which is a little early still ends the sample.
constexpr double past_the_mark_seconds = 0.01;

}  // namespace

void LocalMonitor::shut_down() {
  cache_.shut_down();
  reader_.stop();
  lister_.stop();
}

Stats LocalMonitor::take_reading() {
  Stats reading = {.sandboxes = {{"running", 0}, {"paused", 0}, {"stopped", 0}},
                   .activity = parts_.lifecycle.tally().read(),
                   .memory = parts_.governor.memory_use()};
  const double now = unix_seconds();
  const std::vector<SandboxPtr> sandboxes = parts_.lifecycle.registry().all();
  for (const SandboxPtr& sandbox : sandboxes) {
    const SandboxState state = sandbox->state();
    if (state != SandboxState::removed) ++reading.sandboxes[std::string(name_of(state))];
  }
  if (Clock::now() >= sharing_is_due_) {
    shared_bytes_ = sharing_.measure(sandboxes);
    sharing_is_due_ = after_seconds(least_seconds_between_sharings);
  }
  reading.memory.shared_bytes = shared_bytes_;
  history_.add(reading, now);
  return reading;
}

Task<> LocalMonitor::keep_history() {
  auto read = [&] { return Result<Stats>(take_reading()); };
  for (;;) {
    const double left = sample_seconds - std::fmod(unix_seconds(), sample_seconds);
    co_await sleep_until(after_seconds(left + past_the_mark_seconds));
    best_effort(co_await reader_.run(read));
  }
}

Task<Result<Stats>> LocalMonitor::stats(int64_t since) {
  const CacheUse cache = co_await cache_.read();
  auto read = [&]() -> Result<Stats> {
    Stats reading = take_reading();
    reading.history = history_.since(since);
    reading.cache = cache;
    return reading;
  };
  co_return co_await reader_.run(read);
}

void LocalMonitor::visit_project(const std::string& project, const Visitor& visitor) const {
  const std::vector<SandboxPtr> sandboxes = parts_.lifecycle.registry().all();
  // One that ends meanwhile is in both.
  std::unordered_set<std::string_view> seen;
  for (const SandboxPtr& sandbox : sandboxes) {
    if (sandbox->project() != project) continue;
    seen.insert(sandbox->id());
    visitor(sandbox->summary(), &sandbox->handle());
  }
  parts_.lifecycle.ended().visit(project, [&](const SandboxSummary& summary) {
    if (!seen.contains(summary.id)) visitor(summary, nullptr);
  });
}

Task<Result<SummaryPage>> LocalMonitor::summaries(const Caller& caller,
                                                  const SummaryFilter& filter) {
  auto list = [&]() -> Result<SummaryPage> {
    SummaryPage page;
    visit_project(caller.project, [&](const SandboxSummary& found, const std::string* handle) {
      if (!filter.matches_but_for_flags(found)) return;
      SandboxSummary& summary = page.items.emplace_back(found);
      if (filter.flag && handle != nullptr) summary.flags = parts_.observer.flags_of(*handle);
      if (!filter.matches_flags(summary)) page.items.pop_back();
    });
    page.total = std::ssize(page.items);
    page.cut(filter);
    // Flags are read from files, so unless they decide, only the page's are.
    for (SandboxSummary& summary : page.items) {
      const SandboxPtr sandbox = parts_.lifecycle.registry().find(summary.id);
      if (sandbox && !filter.flag) summary.flags = parts_.observer.flags_of(sandbox->handle());
    }
    return page;
  };
  co_return co_await lister_.run(list);
}

Task<Result<JobList>> LocalMonitor::jobs(const Caller& caller) {
  auto list = [&]() -> Result<JobList> {
    std::map<std::string, JobSummary> jobs;
    visit_project(caller.project, [&](const SandboxSummary& summary, const std::string* handle) {
      if (!summary.job) return;
      const Counts flags = handle != nullptr ? parts_.observer.flags_of(*handle) : summary.flags;
      jobs[*summary.job].add({.name = *summary.job,
                              .sandboxes = {{std::string(name_of(summary.state)), 1}},
                              .flagged = flags.empty() ? 0 : 1,
                              .last_created_at = summary.created_at});
    });
    JobList latest = JobList::latest_of(std::move(jobs));
    for (JobSummary& job : latest.items) {
      JobInfo info;
      parts_.leases.describe({caller.project, job.name}, info);
      job.lease = info.lease;
    }
    return latest;
  };
  co_return co_await lister_.run(list);
}

}  // namespace dsec::node
