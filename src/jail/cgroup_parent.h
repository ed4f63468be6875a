#pragma once

#include <string>

#include "jail/cgroup_layout.h"

namespace dsec::jail {

// The directory in `hierarchy` under which DSec's cgroups go, with the controllers handed down.
//
// `requested` is the operator's path, made if needed. Without one it is our own cgroup. On v2 a
// cgroup with processes in it cannot hand controllers down, so if we are alone in ours we step into
// a child, and if we share it, as with a login shell, the nearest ancestor that can is used.
Result<std::string> prepare_cgroup_parent(const Hierarchy& hierarchy, const std::string& requested);

// For each v1 hierarchy that is not in `layout`, its deepest cgroup on the way to `path`, which is
// given from the mount point. None is made.
Result<std::vector<std::string>> nearest_in_other_hierarchies(const std::vector<Hierarchy>& layout,
                                                              std::string_view path);

// Makes the hierarchy's controllers available to the children of `path`.
Result<> hand_down_controllers(const Hierarchy& hierarchy, const std::string& path);

}  // namespace dsec::jail
