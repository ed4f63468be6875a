#pragma once

#include <string>
#include <vector>

namespace dsec::layers {

struct RegistryOptions {
  std::string docker_config;          // a config.json; empty: where Docker looks for it
  std::vector<std::string> mirrors;   // "REGISTRY=URL", or a URL for Docker Hub; tried in order
  std::vector<std::string> insecure;  // HOST[:PORT] that may use HTTP, besides loopback
};

}  // namespace dsec::layers
