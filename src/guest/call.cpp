#include "guest/call.h"

#include <sys/socket.h>

namespace dsec::guest {

void Call::accept(Poller& poller, Fd socket, Handler on_request) {
  const auto call = std::make_shared<Call>(poller);
  call->on_request_ = std::move(on_request);
  call->request_.payload.resize(wire::header_size);
  call->socket_.open(std::move(socket), [call] { call->on_ready(); });
  call->socket_.wait_for(EPOLLIN);
  call->on_ready();
}

void Call::on_ready() {
  if (on_request_) return read_request();
  if (unsent_bytes() > 0) {
    flush();
    if (unsent_bytes() == 0 && on_relief_) on_relief_();
    return;
  }
  char extra = 0;
  if (recv(fd(), &extra, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN) close();
}

// Never reads beyond the request: what follows it belongs to a worker.
void Call::read_request() {
  std::string& buffer = request_.payload;
  while (!have_header_ || received_ < buffer.size()) {
    const ssize_t count = recv(fd(), &buffer[received_], buffer.size() - received_, MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return close();
    received_ += count;
    if (have_header_ || received_ < buffer.size()) continue;
    const Result<wire::FrameHeader> header = framer_.accept_header(buffer);
    if (!header) return close();
    have_header_ = true;
    received_ = 0;
    request_.type = header->type;
    buffer.resize(header->length);
  }
  const wire::Frame request = std::move(request_);
  std::exchange(on_request_, nullptr)(shared_from_this(), request);
}

void Call::send(wire::FrameType type, std::string_view payload) {
  if (!is_open()) return;
  if (sent_ > unsent_bytes()) unsent_.erase(0, std::exchange(sent_, 0));
  unsent_ += framer_.header_for(type, payload.size());
  unsent_ += payload;
  flush();
}

void Call::finish(wire::FrameType type, std::string_view payload) {
  finished_ = true;
  send(type, payload);
}

void Call::flush() {
  while (unsent_bytes() > 0) {
    const ssize_t count =
        ::send(fd(), &unsent_[sent_], unsent_bytes(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0) return errno == EAGAIN ? socket_.wait_for(EPOLLOUT) : close();
    sent_ += count;
  }
  finished_ ? close() : socket_.wait_for(EPOLLIN);
}

void Call::close() {
  const CallPtr keep_alive = shared_from_this();
  socket_.close();
  unsent_ = {};
  sent_ = 0;
  if (on_relief_) on_relief_();
}

}  // namespace dsec::guest
