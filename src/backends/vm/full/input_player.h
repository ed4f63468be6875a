#pragma once

#include "backends/vm/full/pc_vmm.h"

namespace dsec::backends {

// Runs `work` with a VMM. If a pause takes that away, it runs it again after the resume.
using WithControl = std::function<Result<>(const std::function<Result<>(PcControl&)>& work)>;

// Carries out a valid request, at a pace that the machine can follow. `console` is the path of the
// FIFO that its serial port reads. Blocking.
Result<> play_input(const InputRequest& request, const WithControl& with_control,
                    const std::string& console);

}  // namespace dsec::backends
