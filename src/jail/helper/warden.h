#pragma once

#include <sys/types.h>

#include "jail/channel.h"

namespace dsec::jail {

// At least so much of the end of each log can be read.
inline constexpr off_t kept_log_bytes = 1 << 20;

// The first process of a virtual machine's cell. It starts the VMM under the cell's limits, as a
// user with no capability, keeps the end of what it prints, and notes how it ended.
[[noreturn]] void run_warden(const Message& message, const SpawnOrder& spawn, uid_t owner);

}  // namespace dsec::jail
