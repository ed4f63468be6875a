#include "service/client.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "base/file.h"
#include "http/loopback.h"
#include "http/websocket.h"

namespace dsec::test {
namespace {

using testing::HasSubstr;

const Caller anyone;

// A server that sends these bytes, whatever it is asked, and closes.
http::Handler replaying(std::string bytes) {
  return [bytes = std::move(bytes)](http::Exchange& exchange) -> Task<> {
    best_effort(co_await exchange.take_over().write(bytes));
  };
}

template <class T>
void expect_lost(const Result<T>& result) {
  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().code, ErrorCode::platform_fault) << result.error().message;
  EXPECT_EQ(result.error().cause, Cause::platform);
  EXPECT_FALSE(result.error().retryable);
}

TEST(Client, AReplyThatIsMissingCutOffOrForeignIsAPlatformFault) {
  for (const char* reply : {
           "",
           "not HTTP",
           "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{\"exit_code\":0}",
           "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>",
           "HTTP/1.1 404 Not Found\r\nContent-Length: 2\r\n\r\n{}",
       }) {
    SCOPED_TRACE(reply);
    const TestServer server(replaying(reply));
    Client client({server.url(), "token"});
    expect_lost(block_on(client.sandboxes().run(anyone, "id", {.argv = {"true"}})));
  }
}

TEST(Client, ADownloadOrImportThatEndsEarlyIsAPlatformFault) {
  const TestServer server(replaying(
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n10\r\n{\"progress\":{}}\n\r\n"));
  Client client({server.url(), "token"});
  expect_lost(block_on(client.images().import(anyone, {}, nullptr)));
  const FileRequest file = {.path = "/a"};
  auto download = [&]() -> Task<Result<std::string>> {
    const auto source = co_await client.sandboxes().read_file(anyone, "id", file);
    co_return co_await http::read_whole(*source.value(), std::nullopt, MiB);
  };
  expect_lost(block_on(download()));
}

TEST(Client, AStreamThatClosesWithoutAResultIsAPlatformFault) {
  for (const bool orderly : {false, true}) {
    const TestServer server([&](http::Exchange& exchange) -> Task<> {
      const auto socket = co_await http::WebSocket::accept(exchange);
      if (orderly) co_await socket.value()->close();
    });
    Client client({server.url(), "token"});
    const OutputCursor start;
    auto first_item = [&]() -> Task<Result<OutputStream::Item>> {
      const auto stream = co_await client.sandboxes().follow(anyone, "id", "process", start);
      co_return co_await stream.value()->next();
    };
    expect_lost(block_on(first_item()));
  }
}

TEST(Client, ACallThatReachedNoServerIsRetryable) {
  const ScratchDir dir;
  Loops loops(1);
  const auto stopped = http::Server::bind(loops, {"127.0.0.1:0"}).value();
  stopped->stop_accepting();
  for (const std::string& url : {"unix:" + dir.path + "/none", stopped->urls()[0]}) {
    const Result<NodeStatus> status = block_on(Client({url, "token"}).admin().status(anyone));
    ASSERT_FALSE(status);
    EXPECT_THAT(status.error().message, HasSubstr("cannot reach the server at " + url));
    EXPECT_TRUE(status.error().retryable);
  }
}

TEST(Client, ResolvesANameAndIgnoresNewerFields) {
  const TestServer server(replaying("HTTP/1.1 200 OK\r\n\r\n{\"new\":1,\"node\":\"n\"}"));
  const std::string url = "http://localhost" + server.url().substr(server.url().rfind(':'));
  EXPECT_EQ(block_on(Client({url, "token"}).admin().status(anyone)).value().node, "n");
  EXPECT_FALSE(block_on(Client({url, "two\r\nlines: 1"}).admin().status(anyone)));
}

// NOLINTBEGIN(concurrency-mt-unsafe): these tests start no thread.
class FindEndpoint : public testing::Test {
 protected:
  void SetUp() override {
    TearDown();
    ASSERT_TRUE(write_file(AT_FDCWD, dir_.path + "/server.url", "http://127.0.0.1:1\n"));
    ASSERT_TRUE(write_file(AT_FDCWD, dir_.path + "/admin.token", "local\n"));
  }

  void TearDown() override {
    unsetenv("DSEC_URL");
    unsetenv("DSEC_TOKEN");
  }

  ScratchDir dir_;
};

TEST_F(FindEndpoint, PrefersTheEnvironmentToTheStateDirectory) {
  EXPECT_THAT(find_endpoint(dir_.path).value(),
              testing::FieldsAre("http://127.0.0.1:1", "local", "", testing::IsFalse()));
  setenv("DSEC_TOKEN", "given", 1);
  EXPECT_THAT(find_endpoint(dir_.path).value(),
              testing::FieldsAre("http://127.0.0.1:1", "given", "", testing::IsFalse()));
  setenv("DSEC_URL", "unix:/a", 1);
  EXPECT_THAT(find_endpoint(dir_.path).value(),
              testing::FieldsAre("unix:/a", "given", "", testing::IsFalse()));
}

TEST_F(FindEndpoint, GivesTheLocalTokenToTheLocalServerOnly) {
  setenv("DSEC_URL", "http://127.0.0.1:1/", 1);
  EXPECT_EQ(find_endpoint(dir_.path).value().token, "local");
  setenv("DSEC_URL", "http://127.0.0.1:2", 1);
  const Result<Endpoint> endpoint = find_endpoint(dir_.path);
  ASSERT_FALSE(endpoint);
  EXPECT_THAT(endpoint.error().message, HasSubstr("DSEC_TOKEN"));
}
// NOLINTEND(concurrency-mt-unsafe)

TEST_F(FindEndpoint, SaysHowToStartAServer) {
  const Result<Endpoint> endpoint = find_endpoint(dir_.path + "/none");
  ASSERT_FALSE(endpoint);
  EXPECT_THAT(endpoint.error().message, HasSubstr("dsec serve"));
}

}  // namespace
}  // namespace dsec::test
