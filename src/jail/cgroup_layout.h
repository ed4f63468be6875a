#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace dsec::jail {

// A mounted cgroup hierarchy.
struct Hierarchy {
  bool is_v2 = false;
  std::string mount_point;
  std::string own_path;                  // this process's cgroup, as a path from the mount point
  std::vector<std::string> controllers;  // those of cpu, memory and pids that it serves
};

// The v2 hierarchy, then the v1 ones that have a controller of ours, from the text of
// /proc/self/mountinfo and /proc/self/cgroup.
Result<std::vector<Hierarchy>> parse_cgroup_layout(std::string_view mountinfo,
                                                   std::string_view membership);
Result<std::vector<Hierarchy>> read_cgroup_layout();

}  // namespace dsec::jail
