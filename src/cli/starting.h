#pragma once

#include <string>

#include "base/fd.h"

// So that `dsec serve &` can be followed at once by a command that calls it.
namespace dsec::cli {

// Tells clients that a server is on its way, for as long as the result is held. It is an abstract
// socket, since nothing may be written before the settings have passed.
Fd announce_start(const std::string& state_dir);

// Returns once the local server listens, or none is on its way, or after a minute.
void await_local_server();

}  // namespace dsec::cli
