#pragma once

#include "egress/index/shelf.h"

namespace dsec::egress {

// Answers a connection whose way is an index or a mirror, until it ends.
void serve_packages(Connection& connection, Resolver& resolver, Shelf& shelf);

}  // namespace dsec::egress
