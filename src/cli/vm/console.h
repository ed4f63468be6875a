#pragma once

#include <string>

#include "base/result.h"

namespace dsec::cli {

struct ConsoleOptions {
  std::string sandbox;
  bool interactive = false;
};

Result<int> run_console(const ConsoleOptions& options);

}  // namespace dsec::cli
