#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

struct StopOptions {
  std::vector<std::string> sandboxes;
  std::optional<std::string> job;
  std::vector<std::string> labels;
  std::optional<double> keep_for;
};

// One that fails does not spare the others.
Result<int> run_stop(const StopOptions& options);

}  // namespace dsec::cli
