#include "egress/server/connection.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "base/syscall.h"
#include "base/text.h"

namespace dsec::egress {
namespace {

constexpr std::chrono::milliseconds longest_nap(250);

int undelivered_bytes(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  int count = 0;
  // A reset frees the bytes, but leaves their count.
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
      info.tcpi_state == TCP_CLOSE || ioctl(socket, SIOCOUTQ, &count) != 0)
    return 0;
  return std::max(count - 1, 0);  // The FIN counts as one.
}

}  // namespace

// Unlike a close, this works at once, and wakes the thread that polls the socket.
void reset_connection(int socket) {
  const sockaddr nowhere = {.sa_family = AF_UNSPEC};
  if (connect(socket, &nowhere, sizeof nowhere) != 0) shutdown(socket, SHUT_RDWR);
}

Connection::Connection(TenantPtr tenant, Fd socket, Flow flow)
    : tenant_(std::move(tenant)), socket_(std::move(socket)), flow_(std::move(flow)) {
  const std::lock_guard lock(tenant_->mutex_);
  tenant_->connections_.insert(this);
}

Connection::~Connection() {
  // Until now a close would have been a reset.
  const linger orderly = {};
  setsockopt(socket(), SOL_SOCKET, SO_LINGER, &orderly, sizeof orderly);
  const std::lock_guard lock(tenant_->mutex_);
  tenant_->connections_.erase(this);
}

Objection Connection::try_change(const std::function<void(Flow&)>& change) {
  const std::lock_guard lock(tenant_->mutex_);
  change(flow_);
  return tenant_->policy_->objection_to(flow_);
}

bool Connection::learn(const std::function<void(Flow&)>& change) {
  const Objection objection = try_change(change);
  if (objection) {
    fail(EventKind::connection_denied, flow_.claimed.empty() || flow_.claimed == flow_.name
                                           ? std::string(*objection)
                                           : concat(*objection, ": ", quote(trim(flow_.claimed))));
  }
  return !objection;
}

// The event comes first, so that it is there when the client hears.
void Connection::fail(EventKind kind, std::string_view detail) {
  if (!is_cut()) tenant_->note(kind, flow_.subject(), detail);
  cut();
}

void Connection::cut() {
  if (!is_cut_.exchange(true)) reset_connection(socket());
}

Result<> Connection::await_turn(Work work) const {
  const Deadline turn = tenant_->take_turn(work);
  if (turn <= Clock::now()) return {};
  const Result<> waited = wait_for(-1, 0, turn);
  return failed_with(waited, ETIMEDOUT) ? Result<>() : waited;
}

Result<> Connection::wait_for(int fd, short events, Deadline deadline) const {
  const double seconds = deadline == never ? -1 : std::max(-seconds_since(deadline), 0.0);
  std::array<pollfd, 2> watched = {{{fd, events}, {socket(), 0}}};
  DSEC_ASSIGN(const int ready, DSEC_SYS("poll", poll(watched.data(), watched.size(),
                                                     static_cast<int>(std::ceil(seconds * 1000)))));
  if (is_cut() || watched[1].revents != 0) return system_failure("wait", ECANCELED);
  if (ready == 0) return system_failure("wait", ETIMEDOUT);
  return {};
}

Result<> Connection::send_all(int fd, std::string_view bytes, double stall_seconds) const {
  while (!bytes.empty()) {
    const auto sent = DSEC_SYS("send", send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (!sent && !failed_with(sent, EAGAIN)) return Failure(sent.error());
    if (!sent) DSEC_TRY(wait_for(fd, POLLOUT, after_seconds(stall_seconds)));
    bytes.remove_prefix(sent.value_or(0));
  }
  return {};
}

Result<> Connection::receive(int fd, std::string& bytes, size_t most, Deadline deadline) const {
  std::array<char, 4096> block;
  for (;;) {
    const auto count = DSEC_SYS("receive", recv(fd, block.data(), std::min(most, block.size()), 0));
    if (!failed_with(count, EAGAIN)) {
      DSEC_TRY(count);
      if (*count == 0) return system_failure("receive", ECONNRESET);
      bytes.append(block.data(), *count);
      return {};
    }
    DSEC_TRY(wait_for(fd, POLLIN, deadline));
  }
}

bool Connection::deliver(int fd, std::optional<double> stall_seconds) const {
  shutdown(fd, SHUT_WR);
  std::chrono::milliseconds nap(1);
  Deadline progress = Clock::now();
  for (int left = undelivered_bytes(fd); left > 0; nap = std::min(2 * nap, longest_nap)) {
    if (is_cut() || (stall_seconds && seconds_since(progress) > *stall_seconds)) return false;
    // Not `poll`, to which a socket that is shut down is always ready.
    std::this_thread::sleep_for(nap);
    const int before = std::exchange(left, undelivered_bytes(fd));
    if (left < before) progress = Clock::now();
  }
  return true;
}

}  // namespace dsec::egress
