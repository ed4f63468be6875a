#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

struct MigrateOptions {
  std::string state_dir;
  std::vector<std::string> etcd;
  std::string store;
  std::string tls_dir;
  std::string config;
  bool insecure = false;
};

// Founds a cluster with a machine's projects, tokens, audit log and images. It changes nothing of
// the machine's, and a second run finishes a first.
Result<int> run_migrate(const MigrateOptions& options);

}  // namespace dsec::cli
