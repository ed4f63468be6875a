#pragma once

#include "guest/call.h"
#include "guest/context.h"

namespace dsec::guest {

// Hands a file or port call, with its connection, to a new process (see transfer/serve.h).
Result<> start_file_worker(const Context& context, Call& call, const wire::Frame& request);
Result<> start_port_worker(const Context& context, Call& call, const wire::Frame& request);

}  // namespace dsec::guest
