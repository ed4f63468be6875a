#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

struct BackupOptions {
  std::string file;
  std::string state_dir;  // empty: the usual one
  bool force = false;     // of a restore

  // If these name an etcd, the metadata is that cluster's and not the state directory's.
  std::vector<std::string> etcd;
  std::string tls_dir;
  std::string config;
  bool insecure = false;
};

// Works with or without a running server.
Result<int> run_backup(const BackupOptions& options);

// Changes nothing unless the whole file is sound.
Result<int> run_restore(const BackupOptions& options);

}  // namespace dsec::cli
