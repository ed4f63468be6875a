#pragma once

#include "node/lifecycle.h"
#include "node/plan.h"

namespace dsec::node {

// What this node's sandboxes may reach.
class Networks {
 public:
  Networks(backends::Backend& backend, Lifecycle& lifecycle, Records& records);

  // Checks the rules of `plan.launch.spec`, and adds to the plan what they need.
  Result<> add_to(Plan& plan, const Caller& caller);

  Task<Result<>> set(const Caller& caller, const std::string& sandbox, const NetworkRules& rules);
  Task<Result<>> set_endpoint(const Caller& caller, const std::string& job, const std::string& name,
                              const EndpointRequest& request);

  // Blocking, after the lifecycle has adopted the previous server's sandboxes.
  Result<> recover();
};

}  // namespace dsec::node
