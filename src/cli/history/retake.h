#pragma once

#include "model/trajectory.h"
#include "service/sandboxes.h"

namespace dsec::cli {

// Takes a recorded step again, in another sandbox. A fork is passed over. Blocking.
StepOutcome retake(Sandboxes& sandboxes, const std::string& id, const Step& step);

}  // namespace dsec::cli
