#pragma once

#include "base/fd.h"
#include "base/result.h"
#include "model/protection.h"

namespace dsec::jail {

// What can be told with no image.
Result<> check_protected_paths(const ProtectedPaths& paths);

// After `enter_root`, while this process is still the host's root.
Result<> protect_paths(const Fd& root, const ProtectedPaths& paths);

// A cell reports only a message. If that is of a path which does not suit the image, this makes
// the error the caller's again.
Error blame_unprotectable_path(Error error);

}  // namespace dsec::jail
