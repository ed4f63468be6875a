#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "cli/network/options.h"

namespace dsec::cli {

struct ImageBuildOptions {
  std::string context;
  std::optional<std::string> name;
  std::vector<std::string> tags;
  std::optional<std::string> dockerfile;
  std::vector<std::string> build_args;  // NAME=VALUE, or NAME to pass on this process's variable
  std::optional<std::string> target;
  bool no_cache = false;
  std::optional<std::string> memory;
  std::optional<double> cpus;
  std::optional<std::string> disk;
  std::optional<double> step_timeout;
  NetworkOptions network;
  bool json = false;
};

// The build ends with this process, however that ends.
Result<int> run_image_build(const ImageBuildOptions& options);

}  // namespace dsec::cli
