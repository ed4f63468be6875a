#pragma once

#include "egress/server/connection.h"
#include "egress/server/resolver.h"

namespace dsec::egress {

struct Upstream {
  Fd socket;
  // Set if it leads to a proxy that takes plain HTTP requests: as in Inspector::Options.
  std::string proxy_origin;
  std::string proxy_headers;
};

// Connects to where a relayed connection or an endpoint leads, if the rules allow that place. An
// error after which the connection is cut has been recorded.
Result<Upstream> dial(Connection& connection, Resolver& resolver);

}  // namespace dsec::egress
