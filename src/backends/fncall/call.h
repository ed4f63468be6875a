#pragma once

#include "backends/fncall/slot.h"

namespace dsec::backends {

// Blocking. Runs the step in a slot that is ready, on those CPUs. Whatever it returns, no process
// of the step is left.
Result<StepResult> run_call(Slot& slot, const Step& step, const cpu_set_t& cpus);

}  // namespace dsec::backends
