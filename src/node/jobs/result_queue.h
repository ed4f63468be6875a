#pragma once

#include <cmath>

#include "model/job.h"
#include "node/jobs/job_name.h"
#include "node/rollout_store.h"

namespace dsec::node {

// Each job's results, in order, until they are acknowledged. Every call blocks, and those that
// write belong on the store's thread.
class ResultQueue {
 public:
  explicit ResultQueue(RolloutStore& store) : store_(store) {}

  // Removes what a dying server left half written or half erased.
  Result<> recover();

  Result<> push(const JobName& name, RolloutResult result);
  // With each worker's annotations.
  Result<std::vector<RolloutResult>> read(const JobName& name, int64_t after);
  Result<> ack(const JobName& name, int64_t cursor);
  Result<int64_t> count(const JobName& name);

  // The last cursor of those that had ended by that Unix microsecond, or were acknowledged.
  Result<int64_t> cursor_at(const JobName& name, int64_t stamp);
  static int64_t stamp_of(double unix_time) { return std::llround(unix_time * 1e6); }

  // Of every job.
  Result<std::map<std::string, RolloutResult>> all();

 private:
  RolloutStore& store_;
};

}  // namespace dsec::node
