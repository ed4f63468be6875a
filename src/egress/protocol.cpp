// A message is its length, in four bytes, and then a record of wire/codec.h.

#include "egress/protocol.h"

#include <sys/socket.h>

#include "base/syscall.h"
#include "base/units.h"
#include "wire/codec.h"

namespace dsec::egress::protocol {
namespace {

constexpr size_t most_bytes = 256 * MiB;
constexpr size_t most_descriptors = 8;

struct alignas(cmsghdr) ControlSpace {
  std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> bytes{};
};

Result<> send_record(const Fd& socket, const auto& record, std::span<const int> descriptors) {
  std::string bytes;
  wire::encode_part(bytes, record);
  iovec part = {bytes.data(), bytes.size()};
  msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
  ControlSpace space;
  if (!descriptors.empty()) {
    header.msg_control = &space;
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* control = CMSG_FIRSTHDR(&header);
    *control = {CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(control), descriptors.data(), descriptors.size_bytes());
  }
  while (part.iov_len > 0) {
    DSEC_ASSIGN(const size_t sent, DSEC_SYS("send", sendmsg(socket.get(), &header, MSG_NOSIGNAL)));
    part = {static_cast<char*>(part.iov_base) + sent, part.iov_len - sent};
    header.msg_control = nullptr;
    header.msg_controllen = 0;
  }
  return {};
}

Result<> receive_exactly(const Fd& socket, void* into, size_t size, std::vector<Fd>& descriptors) {
  for (iovec part = {into, size}; part.iov_len > 0;) {
    ControlSpace space;
    msghdr header = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
    DSEC_ASSIGN(const size_t count,
                DSEC_SYS("receive", recvmsg(socket.get(), &header, MSG_CMSG_CLOEXEC)));
    if (count == 0) return system_failure("receive", ECONNRESET);
    part = {static_cast<char*>(part.iov_base) + count, part.iov_len - count};
    const cmsghdr* control = CMSG_FIRSTHDR(&header);
    for (size_t at = 0; control != nullptr && CMSG_LEN(at) < control->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(control) + at, sizeof fd);
      descriptors.emplace_back(fd);
    }
  }
  return {};
}

template <class Record>
Result<Record> receive_record(const Fd& socket, std::vector<Fd>& descriptors) {
  uint32_t length = 0;
  DSEC_TRY(receive_exactly(socket, &length, sizeof length, descriptors));
  if (length > most_bytes) return wire::malformed("a message that is too long");
  std::string bytes(length, '\0');
  DSEC_TRY(receive_exactly(socket, bytes.data(), bytes.size(), descriptors));
  return wire::decode<Record>(bytes);
}

}  // namespace

Result<> set_patience(const Fd& socket, int seconds) {
  const timeval time = {.tv_sec = seconds};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    DSEC_TRY(
        DSEC_SYS("setsockopt", setsockopt(socket.get(), SOL_SOCKET, option, &time, sizeof time)));
  return {};
}

Result<> send(const Fd& socket, const Request& request, std::span<const int> descriptors) {
  if (descriptors.size() > most_descriptors) return system_failure("send descriptors", E2BIG);
  return send_record(socket, request, descriptors);
}

Result<> send(const Fd& socket, const Reply& reply) { return send_record(socket, reply, {}); }

Result<Request> receive_request(const Fd& socket, std::vector<Fd>& descriptors) {
  return receive_record<Request>(socket, descriptors);
}

Result<Reply> receive_reply(const Fd& socket) {
  std::vector<Fd> unwanted;
  return receive_record<Reply>(socket, unwanted);
}

}  // namespace dsec::egress::protocol
