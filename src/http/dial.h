#pragma once

#include "async/task.h"
#include "http/address.h"

namespace dsec::http {

// A connected socket. Each of the host's addresses has `seconds` to answer.
Task<Result<Fd>> dial(const Address& address, double seconds);

}  // namespace dsec::http
