#pragma once

#include "node/grading/path_roles.h"
#include "node/grading/reserved_paths.h"

namespace dsec::node {

// Blocking. The role that its name gives a path, corrected by what the files are. What excuses a
// file of the baseline is read from the baseline, where the agent has no say.
Result<PathRole> role_of(backends::Comparison& disk, const backends::Difference& difference,
                         const ReservedPaths& reserved);

}  // namespace dsec::node
