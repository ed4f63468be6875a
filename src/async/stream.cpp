#include "async/stream.h"

#include <sys/socket.h>

#include <array>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

namespace dsec {
namespace {

namespace asio = boost::asio;

class AsioSocket final : public Socket {
 public:
  explicit AsioSocket(const Executor& executor) : state_(std::make_shared<State>(executor)) {}

  Result<> assign(Fd fd) {
    boost::system::error_code error;
    error = state_->socket.assign(asio::local::stream_protocol(), fd.get(), error);
    if (error) return system_failure("watch a socket", error.value());
    fd.release();
    return {};
  }

  Task<Result<size_t>> read(std::span<char> buffer) override {
    boost::system::error_code error = lasting(state_->read_end);
    size_t count = 0;
    if (!error) {
      count =
          co_await state_->socket.async_read_some(asio::buffer(buffer.data(), buffer.size()),
                                                  asio::redirect_error(asio::use_awaitable, error));
      state_->read_end = error;
    }
    if (error && error != asio::error::eof) co_return failure("read", error);
    co_return count;
  }

  Task<Result<>> write(std::string_view bytes) override { return write_pair(bytes, {}); }

  Task<Result<>> write_pair(std::string_view first, std::string_view second) override {
    const std::array parts = {asio::buffer(first), asio::buffer(second)};
    // Asio's own condition would cut the write into 64 KiB pieces.
    const auto all_at_once = [](const boost::system::error_code& failed, size_t /*written*/) {
      return failed ? 0 : SIZE_MAX;
    };
    boost::system::error_code error = lasting(state_->write_end);
    if (!error) {
      co_await asio::async_write(state_->socket, parts, all_at_once,
                                 asio::redirect_error(asio::use_awaitable, error));
      state_->write_end = error;
    }
    if (error) co_return failure("write", error);
    co_return Result<>();
  }

  Task<Result<>> finish_writing() override {
    if (::shutdown(state_->socket.native_handle(), SHUT_WR) != 0) {
      co_return system_failure("shutdown", errno);
    }
    co_return Result<>();
  }

  void close() override { state_->close(); }

  void close_at(Deadline deadline) override {
    state_->timer.expires_at(deadline);
    if (deadline == never) return;
    state_->timer.async_wait([weak = std::weak_ptr(state_)](const boost::system::error_code&) {
      const auto state = weak.lock();
      if (!state || state->timer.expiry() > Clock::now()) return;
      state->timed_out = true;
      state->close();
    });
  }

 private:
  struct State {
    explicit State(const Executor& executor) : socket(executor), timer(executor) {}

    void close() {
      boost::system::error_code ignored;
      ignored = socket.close(ignored);
    }

    asio::local::stream_protocol::socket socket;
    asio::steady_timer timer;
    bool timed_out = false;
    boost::system::error_code read_end;
    boost::system::error_code write_end;
  };

  // After an end or an error, Asio puts the next call off until an event that never comes.
  boost::system::error_code lasting(const boost::system::error_code& last) const {
    const bool holds = state_->socket.is_open() && last != asio::error::operation_aborted;
    return holds ? last : boost::system::error_code();
  }

  Failure failure(std::string_view what, const boost::system::error_code& error) const {
    return system_failure(what, state_->timed_out ? ETIMEDOUT : error.value());
  }

  std::shared_ptr<State> state_;
};

}  // namespace

Result<std::unique_ptr<Socket>> Socket::adopt(const Executor& executor, Fd fd) {
  auto socket = std::make_unique<AsioSocket>(executor);
  DSEC_TRY(socket->assign(std::move(fd)));
  return socket;
}

}  // namespace dsec
