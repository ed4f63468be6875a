#pragma once

#include <chrono>

#include "layers/registry/docker_config.h"

namespace dsec::layers::registry {

// Runs `docker-credential-NAME get` from PATH. Empty if it has nothing for `server`. No error
// repeats its output. One is retryable if the helper ran, and then failed or took too long.
Result<Credentials> ask_credential_helper(
    const std::string& name, const std::string& server, const std::stop_token& stop,
    std::chrono::milliseconds timeout = std::chrono::seconds(30));

}  // namespace dsec::layers::registry
