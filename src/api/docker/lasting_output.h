#pragma once

#include "service/sandboxes.h"

namespace dsec::api::docker {

// A process's output, which is followed again when a node's server has restarted.
Task<Result<std::unique_ptr<OutputStream>>> follow_lastingly(Sandboxes& sandboxes,
                                                             std::string sandbox,
                                                             std::string process,
                                                             OutputCursor from);

}  // namespace dsec::api::docker
