#pragma once

#include "api/e2b/settings.h"
#include "api/native/api.h"

namespace dsec::api::e2b {

// E2B's control plane, the API of its daemon in each sandbox (envd) and its port hosts, all on one
// listener.
http::Handler door_handler(const Services& services, Settings settings, bool has_tls);

}  // namespace dsec::api::e2b
