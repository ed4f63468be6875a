#pragma once

#include <string>

#include "base/fd.h"
#include "jail/cgroup_tree.h"

namespace dsec::jail {

// The two programs that dsec carries inside itself, ready to execute.
struct Programs {
  Fd jail;
  Fd guest;

  static Result<Programs> load();
};

// Starts dsec-jail in `role` on `helper_end` of a socket pair, moves it to the cgroup `cgroup`, and
// waits on `our_end` until it has set itself up.
Result<pid_t> start_helper(const Programs& programs, const CgroupTree& cgroups,
                           const std::string& role, const std::string& cgroup, Fd helper_end,
                           const Fd& our_end);

}  // namespace dsec::jail
