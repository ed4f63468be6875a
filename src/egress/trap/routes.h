#pragma once

#include "base/fd.h"
#include "egress/policy/site.h"

namespace dsec::egress {

// Gives a sandbox's loopback an address, and routes all TCP and UDP into it. Safe to repeat.
Result<> route_into_loopback(const Fd& netlink);

// Asks the kernel, since a host's addresses change. One that it cannot ask about counts as its own.
Place place_of(const Peer& peer);

}  // namespace dsec::egress
