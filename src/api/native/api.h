#pragma once

#include "async/budget.h"
#include "async/worker_pool.h"
#include "auth/authenticator.h"
#include "http/server.h"
#include "service/admin.h"
#include "service/image_layers.h"
#include "service/images.h"
#include "service/sandboxes.h"

namespace dsec {
class Access;
class Desktops;
class FnCalls;
class Member;
class Monitor;
class Rollouts;
}  // namespace dsec

namespace dsec::telemetry {
class Traffic;
}

namespace dsec::cluster {
class Front;
class Replica;
}  // namespace dsec::cluster

namespace dsec::api {

// All of these must last until the event loops stop. An API server has a `front` in the place of
// what belongs to a node.
struct Services {
  Sandboxes* sandboxes = nullptr;
  Images* images = nullptr;
  Admin* admin = nullptr;
  const Authenticator& authenticator;
  WorkerPool& json_workers;  // parse and print large JSON
  WorkerPool& build_workers;
  Budget& body_memory;  // in bytes, for the large bodies that calls hold
  std::string scratch_dir;
  ImageLayers* layers = nullptr;  // of `images`; audits and scrubs need it
  Rollouts* rollouts = nullptr;   // of `sandboxes`; trajectories and jobs need it
  FnCalls* fncalls = nullptr;
  Desktops* desktops = nullptr;  // of `sandboxes`
  Access* access = nullptr;      // a cluster's node has none
  Member* member = nullptr;
  Monitor* monitor = nullptr;
  cluster::Replica* replica = nullptr;  // in a cluster
  cluster::Front* front = nullptr;
  telemetry::Traffic* traffic = nullptr;
  std::string version;
  std::vector<std::string> dashboard_urls;
  // For a node's own listener, where others would get round the cluster's quotas and pools.
  bool serves_only_workers_and_operator = false;
};

// The /v1 routes of docs/openapi.yaml.
http::Handler native_handler(const Services& services);

// Only the metrics, health and readiness, and to anyone.
http::Handler open_metrics_handler(const Services& services);

}  // namespace dsec::api
