#include "wire/blocking_link.h"

#include <sys/socket.h>

#include <array>

#include "base/syscall.h"

namespace dsec::wire {

Result<> BlockingLink::send(FrameType type, std::string_view payload) {
  const std::string header_bytes = framer_.header_for(type, payload.size());
  std::string_view header = header_bytes;
  while (!header.empty() || !payload.empty()) {
    std::array parts = {iovec{const_cast<char*>(header.data()), header.size()},
                        iovec{const_cast<char*>(payload.data()), payload.size()}};
    const msghdr message = {.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    DSEC_ASSIGN(const size_t sent, DSEC_SYS("send", sendmsg(fd(), &message, MSG_NOSIGNAL)));
    const size_t of_header = std::min(sent, header.size());
    header.remove_prefix(of_header);
    payload.remove_prefix(sent - of_header);
  }
  return {};
}

Result<> BlockingLink::receive(Frame& frame) {
  std::string header_bytes;
  DSEC_TRY(read_exactly(header_bytes, header_size));
  DSEC_ASSIGN(const FrameHeader header, framer_.accept_header(header_bytes));
  frame.type = header.type;
  return read_exactly(frame.payload, header.length);
}

Result<> BlockingLink::read_exactly(std::string& buffer, size_t size) {
  buffer.resize(size);
  for (size_t done = 0; done < size;) {
    DSEC_ASSIGN(const size_t count,
                DSEC_SYS("receive", recv(fd(), &buffer[done], size - done, MSG_WAITALL)));
    if (count == 0) return system_failure("receive", ECONNRESET);
    done += count;
  }
  return {};
}

}  // namespace dsec::wire
