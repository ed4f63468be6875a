#pragma once

#include "backends/backend.h"
#include "backends/vm/settings.h"

namespace dsec::backends {

struct VmOptions {
  std::string state_dir;
  VmSettings settings;
  double reclaim_seconds = 0;  // 0: machines give no memory back
};

// A backend that has microVMs and full VMs, and passes all that concerns a container on to
// `containers`.
Result<std::unique_ptr<Backend>> add_virtual_machines(std::unique_ptr<Backend> containers,
                                                      const VmOptions& options);

// After `destroy_containers`, which ends the machines too.
Result<> remove_machine_files(const std::string& state_dir);

}  // namespace dsec::backends
