#pragma once

#include <string>

#include "base/result.h"

namespace dsec::cli {

struct NetworkDetectOptions {
  std::string root;
};

// Prints TOML for the server's configuration file. It reads files and variables, and sends nothing.
Result<int> run_network_detect(const NetworkDetectOptions& options);

}  // namespace dsec::cli
