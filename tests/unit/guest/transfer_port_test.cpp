#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "base/file.h"
#include "guest/transfer/serve.h"

namespace dsec::guest {
namespace {

class Port : public testing::Test {
 protected:
  // Takes a free port on loopback, so that no one else can be listening there.
  void SetUp() override {
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    ASSERT_EQ(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    ASSERT_EQ(getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
    port_ = ntohs(address.sin_port);
  }

  wire::Frame connect() {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
    worker_ = std::jthread([end = ends[1], port = port_] {
      wire::BlockingLink link{Fd(end)};
      serve_port(link, {.port = port});
    });
    caller_.emplace(Fd(ends[0]));
    wire::Frame reply;
    EXPECT_TRUE(caller_->receive(reply));
    return reply;
  }

  Fd connect_and_accept() {
    EXPECT_EQ(listen(listener_.get(), 1), 0);
    EXPECT_EQ(connect().type, wire::FrameType::ok);
    return Fd(accept(listener_.get(), nullptr, nullptr));
  }

  Fd listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  uint16_t port_ = 0;
  std::jthread worker_;
  std::optional<wire::BlockingLink> caller_;
};

TEST_F(Port, NothingListeningIsTheSandboxsDoing) {
  const wire::Frame reply = connect();
  ASSERT_EQ(reply.type, wire::FrameType::error);
  const Error error = wire::decode<Error>(reply.payload).value();
  EXPECT_EQ(error.code, ErrorCode::not_found);
  EXPECT_EQ(error.cause, Cause::sandbox);
  EXPECT_TRUE(error.retryable);
}

TEST_F(Port, AReplyFollowsAHalfClose) {
  Fd server = connect_and_accept();
  const std::string request(5 * MiB, 'q');
  const std::jthread echo([&] {
    EXPECT_TRUE(write_all(server.get(), read_all(server.get(), GiB).value()));
    server.reset();
  });
  ASSERT_TRUE(write_all(caller_->fd(), request));
  shutdown(caller_->fd(), SHUT_WR);
  EXPECT_TRUE(read_all(caller_->fd(), GiB).value() == request);
}

TEST_F(Port, TheRelayEndsWithTheCallerThoughThePortStaysOpen) {
  const Fd server = connect_and_accept();
  ASSERT_TRUE(write_all(caller_->fd(), "last words"));
  caller_.reset();
  worker_.join();
  EXPECT_EQ(read_all(server.get(), KiB).value(), "last words");
}

}  // namespace
}  // namespace dsec::guest
