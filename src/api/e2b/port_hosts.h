#pragma once

#include "api/e2b/call.h"

namespace dsec::api::e2b {

// No sandbox listens there for us: the door answers in its place.
inline constexpr int64_t envd_port = 49983;

struct Destination {
  std::string sandbox;
  int64_t port = 0;
};

// By the host "PORT-ID.DOMAIN", or else by the SDKs' routing headers.
Result<std::optional<Destination>> destination_of(const DoorCall& call);

// What the SDKs are to put after "PORT-ID.".
std::string domain_for(const DoorCall& call);

Task<Result<>> serve_port(DoorCall& call, const Destination& destination);

}  // namespace dsec::api::e2b
