#pragma once

#include "backends/vm/full/pc_vmm.h"

namespace dsec::backends {

Result<std::shared_ptr<const PcVmm>> open_qemu();

}  // namespace dsec::backends
