#pragma once

#include "cluster/creates.h"
#include "cluster/endpoints.h"

namespace dsec::cluster {

// The parts of an API server. It must last until the event loops have been destroyed.
class Front {
 public:
  Front(const Settings& settings, Replica& replica, std::shared_ptr<const http::Tls> tls);

  // Blocking. Returns once it has read etcd and asked the nodes.
  Result<> start(Loops& loops);
  // After the loops have stopped.
  void shut_down();

  Fleet& fleet() { return fleet_; }
  Creates& creates() { return creates_; }
  Endpoints& endpoints() { return endpoints_; }

  // Of all nodes together.
  NodeStatus status() const;
  Task<std::vector<NodeInfo>> nodes();
  // `node` is an id or a name.
  Task<Result<>> act_on_node(const Caller& caller, const std::string& node, NodeAction action);

  Task<Result<bool>> has_images(const std::string& project);

 private:
  Result<NodeInfo> node_called(const std::string& name) const;

  Replica& replica_;
  Fleet fleet_;
  Watcher watcher_;
  Creates creates_;
  Endpoints endpoints_;
};

}  // namespace dsec::cluster
