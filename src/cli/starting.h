#pragma once

#include <string>

#include "base/fd.h"
#include "service/client.h"

// So that `dsec serve &` can be followed at once by a command that calls it.
namespace dsec::cli {

// Tells clients that a server is on its way, for as long as the result is held. It is an abstract
// socket, since nothing may be written before the settings have passed.
Fd announce_start(const std::string& state_dir);

// As `find_endpoint`, but it waits up to a minute for a local server that is on its way.
Result<Endpoint> await_endpoint();

}  // namespace dsec::cli
