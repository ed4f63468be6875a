#pragma once

#include "model/leak.h"
#include "service/sandboxes.h"

namespace dsec::leaks {

struct SweepOrder {
  bool scrub = false;
  std::string workdir;
  std::vector<std::string> keep;
};

// Runs dsec-sweep in a sandbox, as root and under its limits. No program of the image runs.
Task<Result<std::vector<Leak>>> sweep(Sandboxes& sandboxes, const Caller& caller,
                                      const std::string& sandbox, const SweepOrder& order);

}  // namespace dsec::leaks
