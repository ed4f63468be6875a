#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

struct TaskCheckOptions {
  std::string file;
  std::vector<std::string> only;
  int64_t runs = 3;
  int64_t parallel = 4;
  int64_t retries = 3;
  bool json = false;
};

// Exits with 1 if a task is broken or flaky, and else fails if the platform kept one from being
// checked.
Result<int> run_task_check(const TaskCheckOptions& options);

}  // namespace dsec::cli
