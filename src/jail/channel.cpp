#include "jail/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/syscall.h"

namespace dsec::jail {
namespace {

constexpr int report_timeout_ms = 120'000;
constexpr std::string_view all_well = "ok";

struct alignas(cmsghdr) ControlSpace {
  std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> bytes{};
};

}  // namespace

Result<> send_message(int socket, std::string_view bytes, std::span<const int> descriptors) {
  if (descriptors.size() > most_descriptors) return system_failure("send descriptors", E2BIG);
  iovec part = {const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
  ControlSpace space;
  if (!descriptors.empty()) {
    header.msg_control = &space;
    header.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* control = CMSG_FIRSTHDR(&header);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(control), descriptors.data(), descriptors.size_bytes());
  }
  DSEC_TRY(DSEC_SYS("send to a helper", sendmsg(socket, &header, MSG_NOSIGNAL)));
  return {};
}

Result<Message> receive_message(int socket) {
  std::array<char, 65536> bytes;
  iovec part = {bytes.data(), bytes.size()};
  ControlSpace space;
  msghdr header = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
  DSEC_ASSIGN(const size_t size,
              DSEC_SYS("receive from a helper", recvmsg(socket, &header, MSG_CMSG_CLOEXEC)));
  if (size == 0) return system_failure("receive from a helper", ECONNRESET);
  Message message = {.bytes = std::string(bytes.data(), size)};
  if (const cmsghdr* control = CMSG_FIRSTHDR(&header)) {
    for (size_t at = 0; at < control->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(control) + at, sizeof fd);
      message.descriptors.emplace_back(fd);
    }
  }
  return message;
}

void send_report(int socket, const Result<>& outcome) {
  best_effort(send_message(socket, outcome ? all_well : outcome.error().message));
}

Result<> await_report(int socket) {
  pollfd request = {.fd = socket, .events = POLLIN};
  DSEC_ASSIGN(const int ready, DSEC_SYS("poll", poll(&request, 1, report_timeout_ms)));
  if (ready == 0) return system_failure("wait for a helper", ETIMEDOUT);
  DSEC_ASSIGN(Message message, receive_message(socket));
  if (message.bytes != all_well) return platform_fault(std::move(message.bytes));
  return {};
}

}  // namespace dsec::jail
