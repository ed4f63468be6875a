#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

struct DebugOptions {
  std::string sandbox;
  std::vector<std::string> argv;
};

Result<int> run_debug(const DebugOptions& options);

}  // namespace dsec::cli
