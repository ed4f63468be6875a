#pragma once

#include <string>

#include "base/result.h"

namespace dsec::cli {

struct LogsOptions {
  std::string sandbox;
  bool summary = false;
  bool json = false;
};

Result<int> run_logs(const LogsOptions& options);

}  // namespace dsec::cli
