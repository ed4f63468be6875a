#pragma once

#include "model/cluster.h"
#include "node/jobs/job_actions.h"
#include "node/rollout_store.h"

namespace dsec::node {

// Jobs' leases. A held one lapses when it is not renewed, which pauses the job, and expires after
// its grace, which stops it. Renewals are not stored: nobody could renew while no server ran, so
// a new server gives every holder its whole ttl again.
class Leases {
 public:
  Leases(Loops& loops, Lifecycle& lifecycle, RolloutStore& store)
      : loops_(loops), lifecycle_(lifecycle), store_(store) {}

  // Blocking. `load` comes before the lifecycle adopts any sandbox, and `start` after.
  Result<> load();
  void start();

  bool covers(const Sandbox& sandbox) const;
  void describe(const JobName& name, JobInfo& info) const;
  Result<StampedLease> terms_of(const JobName& name) const;

  Task<Result<>> take(const JobName& name, const StampedLease& request);
  Task<Result<>> renew(const JobName& name, const std::string& holder);
  Task<Result<>> release(const JobName& name, const std::string& holder);
  Task<Result<>> release_all();

 private:
  struct Stored {
    JobName name;
    LeaseRequest terms;
    LeaseState state = LeaseState::held;
    std::optional<double> stops_at;  // Unix seconds
    double taken_at = 0;

    static void fields(auto& self, auto&& visit) {
      JobName::fields(self.name, visit);
      LeaseRequest::fields(self.terms, visit);
      visit("state", self.state);
      visit("stops_at", self.stops_at);
      visit("taken_at", self.taken_at);
    }
  };
  struct Lease {
    Stored stored;
    Deadline lapses_at;
    bool is_released = false;
    bool has_changed = false;  // and its sandboxes have yet to follow
    bool is_acting = false;

    void hold();
    void advance();
  };

  Task<Result<>> save(const JobName& name);
  Task<> keep_watch();
  Task<> follow_state(JobName name, LeaseState state);

  Loops& loops_;
  Lifecycle& lifecycle_;
  RolloutStore& store_;
  mutable std::mutex mutex_;
  std::map<JobName, Lease> leases_;
};

}  // namespace dsec::node
