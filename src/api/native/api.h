#pragma once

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
class Rollouts;
}  // namespace dsec

namespace dsec::api {

// All of these must last until the event loops stop.
struct Services {
  Sandboxes& sandboxes;
  Images& images;
  Admin& admin;
  const Authenticator& authenticator;
  WorkerPool& json_workers;  // parse and print large JSON; one or two threads are enough
  WorkerPool& build_workers;
  std::string scratch_dir;
  ImageLayers* layers = nullptr;  // of `images`; audits and scrubs need it
  Rollouts* rollouts = nullptr;   // of `sandboxes`; trajectories and jobs need it
  FnCalls* fncalls = nullptr;
  Desktops* desktops = nullptr;  // of `sandboxes`
  Access* access = nullptr;
};

// The /v1 routes of docs/openapi.yaml.
http::Handler native_handler(const Services& services);

}  // namespace dsec::api
