#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/syscall.h"
#include "base/text.h"
#include "guest/transfer/serve.h"

namespace dsec::guest {
namespace {

constexpr timeval connect_timeout = {.tv_sec = 10};
constexpr size_t relay_buffer_size = 128 * KiB;

// How long a port that does not read may hold up the last bytes of a caller that has gone.
constexpr int linger_ms = 5000;

template <class Address>
Result<Fd> connect_to(int family, const Address& address) {
  DSEC_ASSIGN(Fd port, DSEC_SYS_FD("socket", socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  const int on = 1;
  setsockopt(port.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(port.get(), SOL_SOCKET, SO_SNDTIMEO, &connect_timeout, sizeof connect_timeout);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  DSEC_TRY(DSEC_SYS("connect", connect(port.get(), generic, sizeof address)));
  return port;
}

Result<Fd> connect_to_loopback(uint16_t number) {
  const sockaddr_in v4 = {
      .sin_family = AF_INET, .sin_port = htons(number), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto port = connect_to(AF_INET, v4);
  if (!failed_with(port, ECONNREFUSED)) return port;
  const sockaddr_in6 v6 = {
      .sin6_family = AF_INET6, .sin6_port = htons(number), .sin6_addr = in6addr_loopback};
  auto second_try = connect_to(AF_INET6, v6);
  // A host may have no IPv6, so the first error is the one to tell.
  return second_try ? std::move(second_try) : std::move(port);
}

Error explain(const Error& error, int64_t port) {
  const std::string where = concat("port ", port, " in the sandbox");
  Failure failure = overloaded(concat("cannot reach ", where, ": ", error.message));
  if (error.system_errno == ECONNREFUSED) failure = not_found("nothing listens on " + where);
  if (error.system_errno == EINPROGRESS) failure = overloaded(where + " accepts no connection");
  failure.error().cause = Cause::sandbox;
  failure.error().retryable = true;
  return failure.error();
}

// One direction of the relay. It never blocks.
class Flow {
 public:
  Flow(int from, int to) : from_(from), to_(to) {}

  bool has_ended() const { return ended_; }
  void end() { ended_ = true; }

  pollfd awaited() const {
    if (ended_) return {.fd = -1};
    return unsent_.empty() ? pollfd{.fd = from_, .events = POLLIN}
                           : pollfd{.fd = to_, .events = POLLOUT};
  }

  void advance() {
    if (unsent_.empty()) receive();
    if (!unsent_.empty()) send();
  }

 private:
  void receive() {
    const auto count =
        DSEC_SYS("recv", recv(from_, buffer_.get(), relay_buffer_size, MSG_DONTWAIT));
    if (failed_with(count, EAGAIN)) return;
    unsent_ = std::string_view(buffer_.get(), count.value_or(0));
    if (!unsent_.empty()) return;
    shutdown(to_, SHUT_WR);
    end();
  }

  void send() {
    constexpr int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    const auto count = DSEC_SYS("send", ::send(to_, unsent_.data(), unsent_.size(), flags));
    unsent_.remove_prefix(count.value_or(0));
    if (count || failed_with(count, EAGAIN)) return;
    shutdown(from_, SHUT_RD);
    end();
  }

  int from_;
  int to_;
  std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(relay_buffer_size);
  std::string_view unsent_;
  bool ended_ = false;
};

void relay(int caller, int port) {
  Flow inward(caller, port);
  Flow outward(port, caller);
  bool hung_up = false;
  while (!inward.has_ended() || !outward.has_ended()) {
    // The last waits for no event, and so reports only a hang-up.
    std::array waits = {inward.awaited(), outward.awaited(), pollfd{.fd = hung_up ? -1 : caller}};
    const auto ready = DSEC_SYS("poll", poll(waits.data(), waits.size(), hung_up ? linger_ms : -1));
    if (ready.value_or(0) == 0) return;
    if (waits[0].revents != 0) inward.advance();
    if (waits[1].revents != 0) outward.advance();
    if (waits[2].revents != 0) {
      hung_up = true;
      outward.end();
    }
  }
}

}  // namespace

void serve_port(wire::BlockingLink& link, const wire::PortRequest& request) {
  const auto port = connect_to_loopback(static_cast<uint16_t>(request.port));
  if (!port) {
    best_effort(
        link.send(wire::FrameType::error, wire::encode(explain(port.error(), request.port))));
  } else if (link.send(wire::FrameType::ok)) {
    relay(link.fd(), port->get());
  }
}

}  // namespace dsec::guest
