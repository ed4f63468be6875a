#include "node/local_rollouts.h"

namespace dsec::node {
namespace {

class LocalRollouts final : public Rollouts {
 public:
  LocalRollouts(Lifecycle& lifecycle, Trajectories& trajectories, Leases& leases, Workers& workers)
      : lifecycle_(lifecycle), trajectories_(trajectories), leases_(leases), workers_(workers) {}

  Task<Result<TrajectoryPage>> trajectory(const Caller& caller, Id sandbox,
                                          TrajectoryRequest request) override {
    return trajectories_.read(caller, sandbox, request);
  }

  Task<Result<>> annotate(const Caller& caller, Id sandbox, Id name, Id value) override {
    return trajectories_.annotate(caller, sandbox, name, value);
  }

  Task<Result<StringMap>> annotations(const Caller& caller, Id sandbox) override {
    return trajectories_.annotations(caller, sandbox);
  }

  Task<Result<>> extend(const Caller& caller, Id sandbox, double seconds) override {
    DSEC_CO_TRY(validate_seconds("seconds", seconds));
    DSEC_CO_ASSIGN(SandboxPtr found, co_await lifecycle_.find_as_it_is(caller, sandbox));
    const std::function<void(Record&)> change = [&](Record& record) {
      mark_extended(record, seconds);
    };
    co_return co_await lifecycle_.amend(std::move(found), change);
  }

  Task<Result<JobInfo>> job_info(const Caller& caller, Id job) override {
    DSEC_CO_ASSIGN(const JobName name, job_of(caller, job));
    JobInfo info = {.name = job};
    for (const SandboxPtr& sandbox : members_of(lifecycle_.registry(), name))
      ++info.sandboxes[std::string(name_of(sandbox->state()))];
    leases_.describe(name, info);
    DSEC_CO_TRY(co_await workers_.describe(name, info));
    co_return info;
  }

  Task<Result<JobActionResult>> act_on_job(const Caller& caller, Id job,
                                           JobAction action) override {
    DSEC_CO_ASSIGN(const JobName name, job_of(caller, job));
    co_return co_await act_on_members(lifecycle_, name, action, Actor::caller);
  }

  Task<Result<>> take_lease(const Caller& caller, Id job, const LeaseRequest& request) override {
    DSEC_CO_ASSIGN(const JobName name, job_of(caller, job));
    const StampedLease lease = {request, unix_seconds()};
    co_return co_await leases_.take(name, lease);
  }

  Task<Result<>> renew_lease(const Caller& caller, Id job, Id holder) override {
    DSEC_CO_ASSIGN(const JobName name, job_of(caller, job));
    co_return co_await leases_.renew(name, holder);
  }

  Task<Result<>> release_lease(const Caller& caller, Id job, Id holder) override {
    DSEC_CO_ASSIGN(const JobName name, job_of(caller, job));
    co_return co_await leases_.release(name, holder);
  }

  Task<Result<>> start_worker(const Caller& caller, Id job, const WorkerRequest& request) override {
    DSEC_CO_ASSIGN(const JobName name, job_of(caller, job));
    co_return co_await workers_.start(caller, name, request);
  }

  Result<> check_worker(const Caller& caller) const override { return workers_.check(caller); }

  Task<Result<std::vector<RolloutResult>>> results(const Caller& caller, Id job,
                                                   int64_t after) override {
    DSEC_CO_ASSIGN(const JobName name, job_of(caller, job));
    co_return co_await workers_.results(name, after);
  }

  Task<Result<>> ack(const Caller& caller, Id job, int64_t cursor) override {
    DSEC_CO_ASSIGN(const JobName name, job_of(caller, job));
    co_return co_await workers_.ack(name, cursor);
  }

 private:
  Lifecycle& lifecycle_;
  Trajectories& trajectories_;
  Leases& leases_;
  Workers& workers_;
};

}  // namespace

std::unique_ptr<Rollouts> local_rollouts(Lifecycle& lifecycle, Trajectories& trajectories,
                                         Leases& leases, Workers& workers) {
  return std::make_unique<LocalRollouts>(lifecycle, trajectories, leases, workers);
}

}  // namespace dsec::node
