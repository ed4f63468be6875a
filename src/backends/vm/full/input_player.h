#pragma once

#include "backends/vm/full/pc_vmm.h"

namespace dsec::backends {

// Carries out a valid request, at a pace that the machine can follow. `console` is the path of the
// FIFO that its serial port reads. Blocking.
Result<> play_input(const InputRequest& request, PcControl& control, const std::string& console,
                    const MayGoOn& may_go_on);

}  // namespace dsec::backends
