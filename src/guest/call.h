#pragma once

#include <memory>
#include <string>

#include "guest/poller.h"
#include "wire/blocking_link.h"

namespace dsec::guest {

class Call;
using CallPtr = std::shared_ptr<Call>;

// One connection from the node: a request and its replies. It lives until it closes. Once the node
// has gone, sending does nothing.
class Call : public std::enable_shared_from_this<Call> {
 public:
  using Handler = std::function<void(const CallPtr&, const wire::Frame&)>;

  static void accept(Poller& poller, Fd socket, Handler on_request);
  explicit Call(Poller& poller) : socket_(poller) {}

  void send(wire::FrameType type, std::string_view payload = {});

  // Sends the last reply; the connection closes behind it.
  template <class T>
  void answer(const Result<T>& result) {
    if (!result) {
      finish(wire::FrameType::error, wire::encode(result.error()));
    } else if constexpr (std::is_void_v<T>) {
      finish(wire::FrameType::ok, {});
    } else {
      finish(wire::FrameType::ok, wire::encode(*result));
    }
  }
  void fail(Failure failure) { answer(Result<>(std::move(failure))); }

  bool is_open() const { return socket_.is_open(); }
  size_t unsent_bytes() const { return unsent_.size() - sent_; }

  // Called when all was sent after a wait, and when the connection closes.
  void on_relief(Poller::Handler handler) { on_relief_ = std::move(handler); }

  // For a forked worker that takes the connection over.
  int fd() const { return socket_.fd(); }
  const wire::Framer& framer() const { return framer_; }
  void close();

 private:
  void on_ready();
  void read_request();
  void finish(wire::FrameType type, std::string_view payload);
  void flush();

  Watch socket_;
  wire::Framer framer_;
  Handler on_request_;
  Poller::Handler on_relief_;
  bool have_header_ = false;
  wire::Frame request_;
  size_t received_ = 0;
  std::string unsent_;
  size_t sent_ = 0;
  bool finished_ = false;
};

}  // namespace dsec::guest
