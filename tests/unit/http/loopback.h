#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <string>
#include <thread>

#include "http/address.h"
#include "http/exchange.h"
#include "http/scratch_dir.h"
#include "http/server.h"

// Real servers and clients for tests. Time limits here only bound a failure.
namespace dsec::test {

inline constexpr int patience_seconds = 60;

inline bool eventually(const std::function<bool()>& condition) {
  const Deadline deadline = after_seconds(patience_seconds);
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

// No short stretch of it repeats, so bytes out of place show.
inline std::string pattern(size_t size) {
  std::string bytes;
  for (size_t number = 0; bytes.size() < size; ++number) bytes += std::to_string(number) + '\xff';
  bytes.resize(size);
  return bytes;
}

// Gives `bytes`, and then an end or, if there is one, the failure.
class StringSource final : public ByteSource {
 public:
  explicit StringSource(std::string bytes, Result<size_t> end = 0)
      : bytes_(std::move(bytes)), end_(std::move(end)) {}

  Task<Result<size_t>> read(std::span<char> buffer) override {
    if (position_ == bytes_.size()) co_return end_;
    const size_t count = bytes_.copy(buffer.data(), buffer.size(), position_);
    position_ += count;
    co_return count;
  }

 private:
  std::string bytes_;
  Result<size_t> end_;
  size_t position_ = 0;
};

class TestServer {
 public:
  explicit TestServer(http::Handler handler, http::Timeouts timeouts = {})
      : server_(http::Server::bind(loops_, {"127.0.0.1:0"}, timeouts).value()) {
    server_->start(std::move(handler));
  }

  const std::string& url() const { return server_->urls().front(); }

 private:
  Loops loops_{2};
  std::unique_ptr<http::Server> server_;
};

// A blocking connection that sends exactly the bytes that it is given.
class RawSocket {
 public:
  explicit RawSocket(Fd socket) : socket_(std::move(socket)) { limit_waits(); }

  explicit RawSocket(const std::string& url) {
    const http::SocketAddress address = http::resolve(http::parse_url(url).value()).value().front();
    socket_ = Fd(socket(address.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    limit_waits();
    connected_ = connect(socket_.get(), address.get(), address.size) == 0;
  }

  bool connected() const { return connected_; }

  bool send(std::string_view bytes) const {
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  // Up to and with `marker`, or all that came if it never did.
  std::string read_through(std::string_view marker) {
    while (!unread_.contains(marker) && receive()) {
    }
    const size_t found = unread_.find(marker);
    std::string text =
        unread_.substr(0, found == std::string::npos ? found : found + marker.size());
    unread_.erase(0, text.size());
    return text;
  }

  std::string read_to_end() {
    while (receive()) {
    }
    return std::exchange(unread_, {});
  }

  void finish_writing() const { shutdown(socket_.get(), SHUT_WR); }
  void close() { socket_.reset(); }

 private:
  void limit_waits() const {
    const timeval limit = {.tv_sec = patience_seconds};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  }

  bool receive() {
    std::array<char, 64 * KiB> buffer;
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    EXPECT_FALSE(count < 0 && errno == EAGAIN) << "the server neither wrote nor closed";
    if (count > 0) unread_.append(buffer.data(), count);
    return count > 0;
  }

  Fd socket_;
  bool connected_ = false;
  std::string unread_;
};

// Sends `request` and an end, and gives all that comes back.
inline std::string round_trip(const std::string& url, std::string_view request) {
  RawSocket client(url);
  EXPECT_TRUE(client.send(request));
  client.finish_writing();
  return client.read_to_end();
}

}  // namespace dsec::test
