#pragma once

#include "cluster/fan_out.h"
#include "cluster/key_record.h"

namespace dsec::cluster {

// One call on a job, whose sandboxes may be on any node.
class JobCall {
 public:
  JobCall(Fleet& fleet, const Origin& origin, std::string job)
      : fleet_(fleet), origin_(origin), job_(std::move(job)) {}

  // `question` is the client's own.
  Task<Result<JobInfo>> describe(const Question& question);
  Task<Result<JobActionResult>> act(const Question& question);

  Task<Result<>> take_lease(const LeaseRequest& terms);
  // Also gives the lease to the nodes that missed its taking, or have joined since.
  Task<Result<>> renew_lease(const Question& question);

  // Only as far as every node has answered, so that no cursor passes a result unseen.
  Task<Result<std::vector<RolloutResult>>> results(int64_t after, WorkerPool& parsers);
  Task<Result<>> ack(int64_t through);

 private:
  Task<Answers> ask_nodes(std::vector<PeerPtr> peers, std::string_view name, JobQuery query);

  Fleet& fleet_;
  const Origin& origin_;
  std::string job_;
};

}  // namespace dsec::cluster
