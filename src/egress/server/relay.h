#pragma once

#include "egress/server/dial.h"
#include "egress/server/pipe_pool.h"

namespace dsec::egress {

// Carries bytes both ways until both ends have closed, or either is reset or denied.
void relay(Connection& connection, const Upstream& upstream, PipePool& pipes);

}  // namespace dsec::egress
