#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

struct ServeOptions {
  std::string state_dir;
  std::vector<std::string> listen;
  std::vector<std::string> open_run_code;
  std::string store;
  std::string config;
  std::string cgroup_parent;
};

// Serves until SIGTERM, which leaves the sandboxes to the next server, or SIGINT, which ends them.
Result<int> run_serve(const ServeOptions& options);

}  // namespace dsec::cli
