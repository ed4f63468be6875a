#pragma once

#include "backends/backend.h"
#include "model/caller.h"
#include "node/sandbox.h"
#include "wire/messages.h"

namespace dsec::node {

// A spec resolved against its images, once for all the sandboxes of a create.
struct Plan {
  Sandbox::Images images;
  backends::Launch launch;
  double timeout = 0;  // of the create; it runs out at `launch.deadline`
  wire::GuestConfig config;
  std::vector<std::string> main_command;
  std::vector<std::string> warnings;
};

// `images` are the base, the workspace and the toolkits, in that order. Only the base's ENV,
// WORKDIR, USER and entrypoint count: the others add files.
Result<Plan> make_plan(const SandboxSpec& spec, Sandbox::Images images);

Task<Result<Sandbox::Images>> pin_images(layers::Catalog& catalog, const Caller& caller,
                                         const SandboxSpec& spec);

}  // namespace dsec::node
