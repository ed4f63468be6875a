#pragma once

#include "backends/backend.h"
#include "backends/microvm/settings.h"

namespace dsec::backends {

struct MicroVmOptions {
  std::string state_dir;
  VmSettings settings;
  double reclaim_seconds = 0;  // 0: machines give no memory back
};

// A backend that has microVMs, and passes all that concerns a container on to `containers`.
Result<std::unique_ptr<Backend>> add_microvms(std::unique_ptr<Backend> containers,
                                              const MicroVmOptions& options);

// After `destroy_containers`, which ends the machines too.
Result<> remove_machine_files(const std::string& state_dir);

}  // namespace dsec::backends
