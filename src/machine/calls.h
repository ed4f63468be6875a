#pragma once

#include "base/fd.h"
#include "base/result.h"

namespace dsec::machine {

// A non-blocking socket to a new child, which answers one call of the node's. Every call fails as
// `started` has, if the sandbox could not be started.
Result<Fd> start_call(const Result<>& started);

}  // namespace dsec::machine
