#pragma once

#include "async/event.h"
#include "node/creation/plan.h"

namespace dsec::node {

// Takes a new guest to the point where its create may return: configures it, starts the entrypoint,
// and repeats the ready check until it passes or the launch's deadline comes. `abandoned` ends
// that early, and must be set in the end whatever happens.
Task<Result<>> start_up(backends::Backend& backend, const backends::Started& started,
                        const Plan& plan, const Event& abandoned);

}  // namespace dsec::node
