#include <gtest/gtest.h>
#include <sys/socket.h>

#include <boost/asio/this_coro.hpp>

#include "async/event.h"
#include "async/stream.h"
#include "base/descriptors.h"

namespace dsec {
namespace {

Task<> close_soon(Fd peer) {
  co_await sleep_until(after_seconds(0.01));
  peer.reset();
}

// Its peer closes while the first call waits. A call that hangs fails with ETIMEDOUT.
Task<std::unique_ptr<Socket>> deserted_socket() {
  const Executor executor = co_await boost::asio::this_coro::executor;
  auto ends = make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK).value();
  std::unique_ptr<Socket> socket = Socket::adopt(executor, std::move(ends.first)).value();
  socket->close_at(after_seconds(10));
  detach(executor, close_soon(std::move(ends.second)));
  co_return socket;
}

TEST(Socket, FailsEveryWriteAfterOneHasFailed) {
  auto write_thrice = []() -> Task<> {
    const std::unique_ptr<Socket> socket = co_await deserted_socket();
    const std::string too_much(16 * MiB, 'x');
    for (int count = 0; count < 3; ++count) {
      const Result<> written = co_await socket->write(too_much);
      EXPECT_EQ(written.error().system_errno, EPIPE);
    }
  };
  run_to_end(write_thrice());
}

TEST(Socket, GivesTheEndToEveryReadUntilItIsClosed) {
  auto read_on = []() -> Task<> {
    const std::unique_ptr<Socket> socket = co_await deserted_socket();
    std::string room(8, '\0');
    for (int count = 0; count < 3; ++count) {
      const Result<size_t> got = co_await socket->read(room);
      EXPECT_EQ(got.value_or(1), 0);
    }
    socket->close();
    const Result<size_t> late = co_await socket->read(room);
    EXPECT_FALSE(late);
  };
  run_to_end(read_on());
}

}  // namespace
}  // namespace dsec
