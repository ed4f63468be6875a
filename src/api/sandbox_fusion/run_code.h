#pragma once

#include "api/native/api.h"
#include "http/target.h"

// SandboxFusion's POST /run_code, as a translation onto FnCalls.
namespace dsec::api::sandbox_fusion {

// "/run_code", or a path that `path_with` gives.
bool is_run_code(const http::Target& target);
std::string path_with(std::string_view secret);
std::optional<std::string> secret_in(const http::Target& target);

// Always replies.
Task<> serve_run_code(const Services& services, http::Exchange& exchange, const Caller& caller);

// For a listener that serves "/run_code" to anyone, and nothing else.
http::Handler open_handler(const Services& services);

}  // namespace dsec::api::sandbox_fusion
