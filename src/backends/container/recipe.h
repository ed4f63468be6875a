#pragma once

#include <string>

#include "egress/access.h"
#include "jail/cgroup_tree.h"
#include "jail/channel.h"
#include "jail/overlay.h"

namespace dsec::backends {

// What makes a container of a cell, short of GPUs and the host's directories.
struct Recipe {
  jail::LowerLayers layers;
  int64_t disk_mb = 0;
  jail::LaunchOrder order;
  jail::Limits limits;
  egress::Access access;
};

}  // namespace dsec::backends
