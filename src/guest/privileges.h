#pragma once

#include "base/result.h"

namespace dsec::guest {

// Caps what any descendant can gain at Docker's default capabilities plus tracing, and puts the
// guest beyond the reach of root in the sandbox.
Result<> protect_guest();

// For a worker, which never execs and so would keep the guest's own capabilities and show its
// memory.
Result<> protect_worker();

}  // namespace dsec::guest
