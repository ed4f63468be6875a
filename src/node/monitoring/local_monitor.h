#pragma once

#include "node/density/governor.h"
#include "node/jobs/leases.h"
#include "node/monitoring/cache_gauge.h"
#include "node/monitoring/sharing.h"
#include "node/monitoring/stats_history.h"
#include "service/monitor.h"

namespace dsec::node {

class LocalMonitor final : public Monitor {
 public:
  struct Parts {
    Lifecycle& lifecycle;
    const Observer& observer;
    const Governor& governor;
    const Leases& leases;
    const jail::CgroupTree& cgroups;
    CacheGauge::Measure measure_cache;
  };

  explicit LocalMonitor(Parts parts)
      : parts_(std::move(parts)), cache_(parts_.measure_cache), sharing_(parts_.cgroups) {}

  Task<> keep_history();
  // After the loops have stopped.
  void shut_down();

  Task<Result<Stats>> stats(int64_t since) override;
  Task<Result<SummaryPage>> summaries(const Caller& caller, const SummaryFilter& filter) override;
  Task<Result<JobList>> jobs(const Caller& caller) override;

 private:
  // Also adds it to the history.
  Stats take_reading();
  // `visitor` gets the handle of one that is still there, and so has yet to have its flags read.
  using Visitor = std::function<void(const SandboxSummary&, const std::string* handle)>;
  void visit_project(const std::string& project, const Visitor& visitor) const;

  Parts parts_;
  CacheGauge cache_;
  // These belong to the thread of `reader_`.
  SharingGauge sharing_;
  int64_t shared_bytes_ = 0;
  Deadline sharing_is_due_;
  StatsHistory history_{unix_seconds()};
  WorkerPool reader_{1};
  WorkerPool lister_{1};
};

}  // namespace dsec::node
