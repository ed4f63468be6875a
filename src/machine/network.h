#pragma once

#include <sys/types.h>

#include "base/result.h"

namespace dsec::machine {

// Moves the machine's network device to the namespace of `process`, and sets it up there.
Result<> give_network_to(pid_t process);

}  // namespace dsec::machine
