#pragma once

#include <sys/types.h>

#include "jail/channel.h"
#include "jail/helper/cpu_views.h"

namespace dsec::jail {

// The life of a sandbox's first process, from its clone until it becomes the guest. `order` is a
// SpawnOrder. Any failure ends the process before anything of the image has run.
[[noreturn]] void run_cell(const Message& order, const CpuViews& cpus, uid_t owner);

}  // namespace dsec::jail
