#pragma once

#include "backends/vm/full/pc_vmm.h"

namespace dsec::backends {

// Both speak QMP.
Result<std::unique_ptr<VmmControl>> open_monitor(Fd socket, MayGoOn may_wait);
Result<std::unique_ptr<PcControl>> open_pc_monitor(Fd socket, MayGoOn may_wait);

}  // namespace dsec::backends
