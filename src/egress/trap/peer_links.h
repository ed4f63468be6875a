#pragma once

#include "base/fd.h"
#include "base/result.h"

// Between two members of a group lies a veth pair, with a route to the other's address at each end.
// It goes with either namespace, so nothing is left to remove. Blocking, and for the host's root.
namespace dsec::egress {

struct LinkEnd {
  const Fd& network_namespace;
  uint8_t number = 0;  // the last byte of its address
};

Result<> give_group_address(const LinkEnd& member);
Result<> link_members(const LinkEnd& one, const LinkEnd& other);

}  // namespace dsec::egress
