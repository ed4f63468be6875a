#pragma once

#include "backends/microvm/vmm.h"

namespace dsec::backends {

// Speaks QMP.
Result<std::unique_ptr<VmmControl>> open_monitor(Fd socket, MayGoOn may_wait);

}  // namespace dsec::backends
