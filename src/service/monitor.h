#pragma once

#include "async/task.h"
#include "model/caller.h"
#include "model/summary.h"

namespace dsec {

// For those who watch. No call reaches into a sandbox, resumes it or keeps it from being idle.
class Monitor {
 public:
  virtual ~Monitor() = default;

  // Of all projects, with the samples that began at that Unix time or later.
  virtual Task<Result<Stats>> stats(int64_t since) = 0;

  // These two cover the project's sandboxes that are there, and those that ended lately.
  virtual Task<Result<SummaryPage>> summaries(const Caller& caller,
                                              const SummaryFilter& filter) = 0;
  virtual Task<Result<JobList>> jobs(const Caller& caller) = 0;
};

struct DashboardUrls {
  std::vector<std::string> urls;  // none if it is switched off

  static void fields(auto& self, auto&& visit) { visit("urls", self.urls); }
};

}  // namespace dsec
