#pragma once

#include <string_view>

#include "base/fd.h"
#include "wire/frame.h"

namespace dsec::wire {

// Frames over a blocking socket.
class BlockingLink {
 public:
  // `framer` carries on from any frames that the socket has already carried.
  explicit BlockingLink(Fd socket, Framer framer = {})
      : socket_(std::move(socket)), framer_(framer) {}

  Result<> send(FrameType type, std::string_view payload = {});

  // Reuses the memory of `frame`. A closed connection is an error, ECONNRESET.
  Result<> receive(Frame& frame);

  int fd() const { return socket_.get(); }

 private:
  Result<> read_exactly(std::string& buffer, size_t size);

  Fd socket_;
  Framer framer_;
};

}  // namespace dsec::wire
