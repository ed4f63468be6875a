#pragma once

#include "api/native/api.h"

namespace dsec::api::dashboard {

// The pages of web/, and the native API for them to call. It is for a listener of its own, and so
// an origin of its own, from which nothing that a sandbox serves can be had.
http::Handler door_handler(const Services& services);

}  // namespace dsec::api::dashboard
