#pragma once

#include "async/worker_pool.h"
#include "base/result.h"
#include "model/stats.h"

namespace dsec::node {

// Asks the layer server for its figures. While that is stuck or away it gives the last ones, so
// that the node's other metrics go on and no counter seems to start again.
class CacheGauge {
 public:
  using Measure = std::function<Result<CacheUse>()>;  // blocking

  explicit CacheGauge(Measure measure) : measure_(std::move(measure)) {}

  Task<CacheUse> read();
  void shut_down() { asker_.stop(); }

 private:
  // Set when the one question that is under way has its answer.
  Event ask();

  Measure measure_;
  std::mutex mutex_;
  std::optional<Event> answered_;
  CacheUse last_;
  WorkerPool asker_{1};
};

}  // namespace dsec::node
