#include "http/proxy.h"

#include <gmock/gmock.h>

#include <atomic>
#include <boost/asio/this_coro.hpp>

#include "http/loopback.h"

namespace dsec::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

// The test plays both the client and, over a socket pair, the server behind the proxy.
class Proxy : public testing::Test {
 protected:
  Proxy() {
    std::array<int, 2> pair{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()), 0);
    fcntl(pair[0], F_SETFL, O_NONBLOCK);
    proxy_end_ = pair[0];
    app_.emplace(Fd(pair[1]));
  }

  Task<> relay(http::Exchange& exchange) {
    const Executor executor = co_await boost::asio::this_coro::executor;
    const auto server = Socket::adopt(executor, Fd(proxy_end_)).value();
    co_await http::proxy(exchange, exchange.request(), *server, "/prefix");
    ended_ = true;
  }

  // The head that the app gets.
  std::string ask(std::string_view request) {
    client_.send(request);
    return app_->read_through("\r\n\r\n");
  }

  std::string answer_to_get(std::string_view answer) {
    ask("GET / HTTP/1.1\r\n\r\n");
    app_->send(answer);
    app_->close();
    return client_.read_to_end();
  }

  bool ends() {
    return eventually([&] { return ended_.load(); });
  }

  std::atomic<int> proxy_end_ = -1;
  std::atomic<bool> ended_ = false;
  std::optional<RawSocket> app_;
  TestServer server_{[this](http::Exchange& exchange) { return relay(exchange); }};
  RawSocket client_{server_.url()};
};

TEST_F(Proxy, PassesEndToEndHeadersOnly) {
  EXPECT_EQ(ask("GET /a?b={c} HTTP/1.1\r\nHost: h\r\nCookie: k\r\nConnection: X-Hop\r\n"
                "x-hop: 1\r\nKeep-Alive: 5\r\n\r\n"),
            "GET /a?b={c} HTTP/1.1\r\nHost: h\r\nCookie: k\r\nConnection: close\r\n\r\n");
  app_->send(
      "HTTP/1.1 404 Nope\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nKeep-Alive: 5\r\n"
      "Content-Length: 2\r\n\r\nnoHTTP/1.1 200 OK\r\n\r\n");
  EXPECT_EQ(client_.read_to_end(),
            "HTTP/1.1 404 Not Found\r\nConnection: close\r\nSet-Cookie: a\r\nSet-Cookie: b\r\n"
            "Content-Length: 2\r\n\r\nno");
}

TEST_F(Proxy, StreamsBothWaysAtOnce) {
  ask("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n");
  EXPECT_EQ(app_->read_through("one\r\n"), "3\r\none\r\n");
  app_->send("HTTP/1.0 200 OK\r\n\r\n");
  EXPECT_THAT(client_.read_through("\r\n\r\n"), HasSubstr("chunked"));
  app_->send("two");
  EXPECT_EQ(client_.read_through("two\r\n"), "3\r\ntwo\r\n");
  client_.send("0\r\n\r\n");
  EXPECT_EQ(app_->read_through("\r\n\r\n"), "0\r\n\r\n");
  app_->close();
  EXPECT_EQ(client_.read_to_end(), "0\r\n\r\n");
}

TEST_F(Proxy, TunnelsAnUpgradeWithItsHalfCloses) {
  EXPECT_THAT(ask("GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: chat\r\n\r\nearly."),
              AllOf(HasSubstr("Upgrade: chat"), HasSubstr("Connection: upgrade")));
  app_->send("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: chat\r\n\r\nhello.");
  EXPECT_THAT(client_.read_through("hello."),
              AllOf(StartsWith("HTTP/1.1 101"), EndsWith("\nhello.")));
  client_.finish_writing();
  EXPECT_EQ(app_->read_to_end(), "early.");
  app_->send("bye");
  app_->close();
  EXPECT_EQ(client_.read_to_end(), "bye");
  EXPECT_TRUE(ends());
}

TEST_F(Proxy, KeepsLaterRequestsFromAnAppThatDeclinesAnUpgrade) {
  ask("GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: chat\r\n\r\nGET /next HTTP/1.1\r\n\r\n");
  app_->send("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(app_->read_to_end(), "");
}

TEST_F(Proxy, KeepsTheSizeInAnAnswerToHead) {
  ask("HEAD / HTTP/1.1\r\n\r\n");
  app_->send("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n");
  EXPECT_THAT(client_.read_to_end(), EndsWith("Content-Length: 7\r\n\r\n"));
}

TEST_F(Proxy, MovesRedirectsUnderItsPrefix) {
  EXPECT_THAT(answer_to_get("HTTP/1.1 301 Moved\r\nLocation: /dir/\r\n\r\n"),
              HasSubstr("Location: /prefix/dir/\r\n"));
}

TEST_F(Proxy, BlamesTheSandboxForAnAnswerThatIsNotHttp) {
  EXPECT_THAT(answer_to_get("SSH-2.0-OpenSSH\r\n"),
              AllOf(StartsWith("HTTP/1.1 502"), HasSubstr(R"("cause":"sandbox")")));
}

TEST_F(Proxy, RefusesAnUpgradeThatNobodyAskedFor) {
  EXPECT_THAT(answer_to_get("HTTP/1.1 101 OK\r\n\r\n"), StartsWith("HTTP/1.1 502"));
}

TEST_F(Proxy, LeavesACutOffAnswerUnfinished) {
  EXPECT_THAT(answer_to_get("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nhalf"),
              EndsWith("4\r\nhalf\r\n"));
}

TEST_F(Proxy, LetsGoOfASilentAppWhenTheClientLeaves) {
  ask("GET / HTTP/1.1\r\n\r\n");
  client_.close();
  EXPECT_EQ(app_->read_to_end(), "");
  EXPECT_TRUE(ends());
}

}  // namespace
}  // namespace dsec::test
