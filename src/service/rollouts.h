#pragma once

#include "async/task.h"
#include "model/caller.h"
#include "model/job.h"
#include "model/trajectory.h"

namespace dsec {

// What outlives a trainer: each sandbox's history, and jobs. The rules of Sandboxes hold here too.
class Rollouts {
 public:
  using Id = const std::string&;

  virtual ~Rollouts() = default;

  // These three answer for an ended sandbox too, and leave a paused one paused.
  virtual Task<Result<TrajectoryPage>> trajectory(const Caller& caller, Id sandbox,
                                                  TrajectoryRequest request) = 0;
  // Values are JSON texts.
  virtual Task<Result<>> annotate(const Caller& caller, Id sandbox, Id name, Id value) = 0;
  virtual Task<Result<StringMap>> annotations(const Caller& caller, Id sandbox) = 0;

  // Puts off both its idle time and its lifetime.
  virtual Task<Result<>> extend(const Caller& caller, Id sandbox, double seconds) = 0;

  virtual Task<Result<JobInfo>> job_info(const Caller& caller, Id job) = 0;
  // One sandbox that fails does not spare the others.
  virtual Task<Result<JobActionResult>> act_on_job(const Caller& caller, Id job,
                                                   JobAction action) = 0;

  // Ends the lease of any other holder.
  virtual Task<Result<>> take_lease(const Caller& caller, Id job, const LeaseRequest& request) = 0;
  virtual Task<Result<>> renew_lease(const Caller& caller, Id job, Id holder) = 0;
  // Succeeds if `holder` has none.
  virtual Task<Result<>> release_lease(const Caller& caller, Id job, Id holder) = 0;

  // Succeeds if the sandbox is or was a worker already.
  virtual Task<Result<>> start_worker(const Caller& caller, Id job,
                                      const WorkerRequest& request) = 0;
  // Fails once the worker that calls has given its result.
  virtual Result<> check_worker(const Caller& caller) const = 0;
  // The first of those that are past `after` and not acknowledged.
  virtual Task<Result<std::vector<RolloutResult>>> results(const Caller& caller, Id job,
                                                           int64_t after) = 0;
  virtual Task<Result<>> ack(const Caller& caller, Id job, int64_t cursor) = 0;
};

}  // namespace dsec
