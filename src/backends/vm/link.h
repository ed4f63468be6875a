#pragma once

#include "backends/vm/sparse_files.h"
#include "wire/mux.h"

namespace dsec::backends {

// The node's way into a machine. Connections outlast a pause here. `connect` and `end` may come
// from any thread at any time, and the rest from one at a time.
class Link {
 public:
  virtual ~Link() = default;

  // Non-blocking. Fails with ECONNREFUSED once the link has ended.
  virtual Result<Fd> connect(wire::Service service) = 0;

  // To a VMM. If the last one was hushed its connections go on, and otherwise they are closed.
  virtual void attach(Fd socket, bool may_be_torn) = 0;
  // Blocks until nothing is on its way. Then, or if that fails, `carry_on` or `detach`.
  virtual Result<> hush(const MayGoOn& may_wait) = 0;
  virtual void carry_on() = 0;
  virtual void detach() = 0;

  // Closes every connection, for good.
  virtual void end() = 0;
  // Why the link has ended, as an errno: EPROTO if the machine broke the rules. 0 while it has not.
  virtual int trouble() const = 0;
};

}  // namespace dsec::backends
