#include "egress/server/connection.h"

#include <poll.h>

#include <algorithm>

#include "base/syscall.h"
#include "base/text.h"

namespace dsec::egress {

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

Result<> Connection::wait_for(int fd, short events, Deadline deadline) const {
  const double seconds = deadline == never ? -1 : std::max(-seconds_since(deadline), 0.0);
  std::array<pollfd, 2> watched = {{{fd, events}, {socket(), 0}}};
  DSEC_ASSIGN(const int ready, DSEC_SYS("poll", poll(watched.data(), watched.size(),
                                                     static_cast<int>(seconds * 1000))));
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

}  // namespace dsec::egress
