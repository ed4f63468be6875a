#pragma once

#include "base/result.h"
#include "node/fncall/settings.h"

namespace dsec::cli {

// Fills in what [fncall] leaves to the host, and refuses bad settings.
Result<> settle_fncall(node::FnCallSettings& settings);

}  // namespace dsec::cli
