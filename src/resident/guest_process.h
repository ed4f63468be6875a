#pragma once

#include "base/fd.h"
#include "base/result.h"

namespace dsec::resident {

// Starts a guest as a container's, but with the whole machine in view. Gives a pidfd of it.
Result<Fd> start_guest();

Result<Fd> connect_to_guest();

}  // namespace dsec::resident
