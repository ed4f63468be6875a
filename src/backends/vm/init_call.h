#pragma once

#include "backends/vm/sparse_files.h"
#include "wire/frame.h"

namespace dsec::backends {

// One blocking call into a machine. The sandbox may own its kernel, so all that it answers is
// blamed on that.
class InitCall {
 public:
  // `socket` is non-blocking.
  InitCall(Fd socket, MayGoOn may_wait)
      : socket_(std::move(socket)), may_wait_(std::move(may_wait)) {}

  Result<> send(wire::FrameType type, std::string_view payload = {});
  Result<wire::Frame> receive();

  // Gives the payload of its `ok`.
  Result<std::string> ask(wire::FrameType type, std::string_view payload = {});

  // The whole of a `wake`. `meanwhile` comes once the machine has answered, or failed to.
  Result<> wake(const std::function<Result<>()>& meanwhile);

 private:
  Result<std::string> read_exactly(size_t size);

  Fd socket_;
  MayGoOn may_wait_;
  wire::Framer framer_;
};

// For what a machine has sent, and no honest one would.
Failure nonsense_from_machine(std::string_view what);

}  // namespace dsec::backends
