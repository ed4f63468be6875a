#pragma once

#include <sys/types.h>

#include "jail/channel.h"
#include "jail/helper/cpu_views.h"
#include "jail/helper/numa.h"

namespace dsec::jail {

// What the spawner reads while it can still see the host's files.
struct HostCpus {
  CpuViews views;
  NumaNodes nodes;
};

// The life of a sandbox's first process, from its clone until it becomes the guest. `order` is a
// SpawnOrder. Any failure ends the process before anything of the image has run.
[[noreturn]] void run_cell(const Message& order, const HostCpus& cpus, uid_t owner);

}  // namespace dsec::jail
