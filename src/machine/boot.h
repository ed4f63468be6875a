#pragma once

#include "base/fd.h"
#include "base/result.h"
#include "wire/machine.h"

// From the initrd to a system on which a sandbox can start.
namespace dsec::machine {

Result<> load_drivers();

// The link to the node, non-blocking.
Result<Fd> open_port();

// Mounts layers, which must be asked for in the order in which the node laid them out.
class LayerDevices {
 public:
  explicit LayerDevices(bool are_memory) : are_memory_(are_memory) {}

  // Attached nowhere yet.
  Result<Fd> mount(const wire::MachineLayer& layer);

 private:
  Result<std::string> next_device(const wire::Extent& extent);

  bool are_memory_;
  int used_ = 0;
};

// Makes the bundle's system the root, so that the kernel finds modprobe and its modules.
Result<> enter_system(LayerDevices& devices, const wire::MachineLayer& system);

// Has DAMON drop page cache that has not been used for `seconds`. A kernel without it does not.
Result<> start_reclaim(double seconds);

}  // namespace dsec::machine
