#pragma once

#include "backends/backend.h"
#include "gpu/allocator.h"
#include "node/lifecycle/sandbox.h"

namespace dsec::node {

// A spec resolved against its images, once for all the sandboxes of a create.
struct Plan {
  LayerStack stack;
  bool is_fork = false;
  LayerHealth health;
  backends::Launch launch;
  double timeout = 0;  // of the create; it runs out at `launch.deadline`
  std::vector<std::string> main_command;
  std::optional<GroupPlace> group;
  // Awaited with its handle, before anything runs in it.
  std::function<Task<Result<>>(const std::string&)> on_launch;
  std::vector<std::string> warnings;
  std::vector<gpu::Lease> gpus;  // for each sandbox, if the spec asks for any
};

// What a fork or a grader keeps of a spec: it is in no group, and has no main command to start.
SandboxSpec spec_of_a_copy(SandboxSpec spec);

// Only the base's ENV, WORKDIR, USER and entrypoint count: the other images add files.
Result<Plan> make_plan(const SandboxSpec& spec, LayerStack stack);

}  // namespace dsec::node
