#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/docker/settings.h"
#include "api/e2b/settings.h"
#include "backends/vm/settings.h"
#include "base/result.h"
#include "cluster/settings.h"
#include "egress/settings.h"
#include "gpu/inventory.h"
#include "node/fncall/settings.h"
#include "node/settings.h"

namespace dsec::cli {

struct DashboardSettings {
  bool enabled = true;
  std::vector<std::string> listen;  // empty: a port on loopback
};

// The server's settings. Each needs a row in table.cpp, which gives its range and
// meaning.
struct Config {
  std::vector<std::string> listen;  // empty: loopback, at the role's port
  std::string tls_dir;              // with ca.crt, tls.crt and tls.key
  bool insecure = false;            // it may listen beyond loopback with no TLS
  std::string store;                // empty: STATE_DIR/store
  std::string cgroup_parent;        // empty: the server's own cgroup
  int64_t max_sandboxes = 0;        // 0: what the host's descriptors, pids and memory allow
  int64_t max_queued = 4096;        // creates that may wait for a place
  int64_t body_memory_mb = 0;       // 0: a share of the host's memory
  int64_t prepared_sandboxes = 8;   // kept ready, but for their image
  int64_t spawners = 0;             // 0: one for every 16 cores
  std::string disks = "ext4";       // or directory

  std::string client_group;  // its members may read admin.token; empty: root alone

  std::string log_format = "text";          // or json
  std::string log_level = "info";           // or debug, warning, error
  std::vector<std::string> metrics_listen;  // for /metrics, health and readiness, with no token
  DashboardSettings dashboard;

  // Swap to add to the host, for paused sandboxes.
  int64_t swap_file_mb = 0;
  int64_t zram_mb = 0;

  // Their members are settings at the top level.
  node::RetentionSettings retention;
  node::DensitySettings density;
  bool ksm = false;

  node::BindDirs bind_dirs;

  int64_t cache_limit_mb = 0;         // 0: a share of the state directory's disk
  int64_t store_timeout = 60;         // seconds for which a read of a layer is retried
  int64_t store_settle_seconds = -1;  // for how long the store may show old state; -1: by its kind
  int64_t merge_layers_under_kb = 4096;
  int64_t concurrent_imports = 0;  // 0: by the number of cores
  std::string default_registry;    // for creates that name an image with no host; empty: none
  std::string docker_config;
  std::vector<std::string> registry_mirrors;
  std::vector<std::string> insecure_registries;

  node::FnCallSettings fncall;
  gpu::Settings gpu;
  backends::VmSettings vm;
  cluster::Settings cluster;
  api::docker::Settings docker;
  api::e2b::Settings e2b;

  // The table [network]. These three are settled into `network`; unset, they are the host's.
  egress::Settings network;
  std::optional<std::string> proxy;
  std::optional<std::vector<std::string>> no_proxy;
  std::optional<std::string> ca_file;
  bool detects_services = true;
};

// The defaults, under those of the file unless `path` is empty. Refuses unknown names and bad
// values, with the line.
Result<Config> load_config(const std::string& path);

// For `max_sandboxes = 0`.
int64_t host_capacity();

size_t body_memory_bytes(const Config& config);

}  // namespace dsec::cli
