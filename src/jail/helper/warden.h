#pragma once

#include <sys/types.h>

#include "jail/channel.h"

namespace dsec::jail {

// The first process of a virtual machine's cell. It starts the VMM under the cell's limits, as a
// user with no capability, keeps the end of what it prints, and notes how it ended.
[[noreturn]] void run_warden(const Message& message, const SpawnOrder& spawn, uid_t owner);

}  // namespace dsec::jail
