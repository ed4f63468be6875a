#pragma once

#include "cluster/replica.h"

namespace dsec::cluster {

// Where jobs have pointed their endpoints, in etcd, for the nodes that are away or have yet to
// join.
class Endpoints {
 public:
  explicit Endpoints(meta::SharedStore& store) : store_(store) {}

  // A change in etcd.
  void apply(std::string_view key, const std::string* value);

  // Fails if `record` would now.
  Task<Result<>> check_writable();
  Task<Result<>> record(EndpointRecord endpoint);

  void shut_down() { worker_.stop(); }

 private:
  std::optional<std::string> key_to_drop();

  meta::SharedStore& store_;
  std::mutex mutex_;
  std::map<std::string, double> set_at_;  // by key
  WorkerPool worker_{1};                  // its own, so that it holds up no revocation
};

}  // namespace dsec::cluster
