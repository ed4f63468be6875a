#pragma once

#include <string>

#include "base/result.h"

namespace dsec::cli {

struct ReplayOptions {
  std::string source;  // a sandbox, or a file of JSON Lines
  bool ignores_output = false;
  bool keep = false;
};

Result<int> run_replay(const ReplayOptions& options);

}  // namespace dsec::cli
