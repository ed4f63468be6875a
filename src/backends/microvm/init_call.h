#pragma once

#include "backends/microvm/sparse_files.h"
#include "wire/frame.h"

namespace dsec::backends {

// One call to dsec-init. The sandbox may own its kernel, so all that it answers is blamed on that.
class InitCall {
 public:
  // `socket` is non-blocking.
  InitCall(Fd socket, MayGoOn may_wait)
      : socket_(std::move(socket)), may_wait_(std::move(may_wait)) {}

  // Only for what fits in a socket's buffer.
  Result<> send(wire::FrameType type, std::string_view payload = {});
  Result<wire::Frame> receive();

  // Gives the payload of its `ok`.
  Result<std::string> ask(wire::FrameType type, std::string_view payload = {});

 private:
  Result<std::string> read_exactly(size_t size);

  Fd socket_;
  MayGoOn may_wait_;
  wire::Framer framer_;
};

// For what a machine has sent, and no honest one would.
Failure nonsense_from_machine(std::string_view what);

}  // namespace dsec::backends
