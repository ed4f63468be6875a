#pragma once

#include "base/fd.h"
#include "base/result.h"

namespace dsec::egress {

// An sk_lookup program with maps of its own.
struct Program {
  enum Slot : uint32_t { tcp, dns };

  Fd code;
  Fd sockets;  // by Slot
  Fd page;

  static Result<Program> load();
  Result<> hand_to(Slot slot, const Fd& socket) const;
  // Gives the link.
  Result<Fd> attach(const Fd& network_namespace) const;
};

}  // namespace dsec::egress
