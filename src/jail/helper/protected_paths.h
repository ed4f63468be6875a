#pragma once

#include "base/fd.h"
#include "base/result.h"
#include "model/protection.h"

namespace dsec::jail {

// After `enter_root`, while this process is still the host's root.
Result<> protect_paths(const Fd& root, const ProtectedPaths& paths);

}  // namespace dsec::jail
