#pragma once

#include "async/task.h"
#include "model/cluster.h"

namespace dsec {

// What a cluster asks of a node, beyond what clients do.
class Member {
 public:
  using Id = const std::string&;

  virtual ~Member() = default;

  virtual Task<NodeLoad> load() = 0;
  // Whether a repeat of that create key would find sandboxes here.
  virtual Task<Result<bool>> has_key(const Caller& caller, Id key) = 0;
  // Of every project.
  virtual Task<Result<>> end_all(EndReason reason) = 0;
  // For a node that was given up as lost: ends all, and forgets its keys and leases.
  virtual Task<Result<>> start_afresh() = 0;

  virtual Result<StampedLease> lease_of(const Caller& caller, Id job) = 0;
  virtual Task<Result<>> take_lease(const Caller& caller, Id job, const StampedLease& lease) = 0;

  virtual Task<Result<StampedResults>> results(const Caller& caller, Id job, int64_t after) = 0;
  virtual Task<Result<>> ack(const Caller& caller, Id job, int64_t through) = 0;
};

}  // namespace dsec
