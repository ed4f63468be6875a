#include <gmock/gmock.h>

#include <atomic>

#include "async/event.h"
#include "base/text.h"
#include "http/errors.h"
#include "http/loopback.h"
#include "memory_cap.h"

namespace dsec::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr size_t body_limit = 8 * MiB;
constexpr double brief = 0.05;

// Answers "<TARGET|BODY>".
Task<> echo(http::Exchange& exchange) {
  const auto body = co_await http::read_whole(exchange, exchange.stated_body_size(), body_limit);
  http::Response response;
  if (body) {
    response.body = concat("<", exchange.request().target, "|", *body, ">");
  } else {
    response = http::error_response(body.error());
  }
  co_await exchange.reply(response);
}

Task<> refuse_unread(http::Exchange& exchange) {
  const http::Response response = {.status = 401, .body = "refused"};
  co_await exchange.reply(response);
}

http::Handler streaming(std::string bytes, Result<size_t> end = 0) {
  return [bytes = std::move(bytes), end = std::move(end)](http::Exchange& exchange) -> Task<> {
    StringSource source(bytes, end);
    exchange.begin_reply({});
    best_effort(co_await exchange.finish_reply_with(source));
  };
}

std::string sized_post(std::string_view body) {
  return concat("POST / HTTP/1.1\r\nContent-Length: ", body.size(), "\r\n\r\n", body);
}

std::string chunked_post(std::string_view body, size_t chunk_bytes) {
  std::ostringstream out;
  out << "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" << std::hex;
  for (size_t done = 0; done < body.size(); done += chunk_bytes) {
    const std::string_view chunk = body.substr(done, chunk_bytes);
    out << chunk.size() << "\r\n" << chunk << "\r\n";
  }
  return out.str() + "0\r\n\r\n";
}

TEST(Exchange, KeepsTheConnectionAndAnswersPipelinedRequestsInOrder) {
  const TestServer server(echo);
  RawSocket client(server.url());
  client.send("GET /a HTTP/1.1\r\n\r\n");
  EXPECT_EQ(client.read_through(">"), "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n</a|>");
  client.send(sized_post("one") + chunked_post("two", 2) + "GET /c HTTP/1.1\r\n\r\n");
  EXPECT_THAT(client.read_through(">"), EndsWith("</|one>"));
  EXPECT_THAT(client.read_through(">"), EndsWith("</|two>"));
  EXPECT_THAT(client.read_through(">"), EndsWith("</c|>"));
}

TEST(Exchange, ClosesWhenAskedAndAfterHttp10) {
  const TestServer server(echo);
  for (const char* request :
       {"GET / HTTP/1.1\r\nConnection: close\r\n\r\n", "GET / HTTP/1.0\r\n\r\n"}) {
    RawSocket client(server.url());
    client.send(request);
    EXPECT_THAT(client.read_to_end(), HasSubstr("Connection: close"));
  }
}

TEST(Exchange, ReadsLargeBodiesExactlyInAnyFraming) {
  const TestServer server(echo);
  const std::string body = pattern(3 * MiB + 17);
  const std::string expected = concat("</|", body, ">");
  EXPECT_TRUE(round_trip(server.url(), sized_post(body)).ends_with(expected));
  for (const size_t chunk_bytes : {100UL, 65536UL, 300001UL, body.size()}) {
    EXPECT_TRUE(round_trip(server.url(), chunked_post(body, chunk_bytes)).ends_with(expected))
        << chunk_bytes;
  }
}

TEST(Exchange, RefusesWhatIsMalformedOrCutShort) {
  const TestServer server(echo);
  for (const char* request : {
           "\x16\x03\x01 not HTTP",
           "GET / HTTP/1.1\r\nHost",
           "GET / HTTP/1.1\r\nBad Name: 1\r\n\r\n",
           "POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
           "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nshort",
           "POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
           "POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n",
           "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
           "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n",
       }) {
    const std::string reply = round_trip(server.url(), request);
    EXPECT_THAT(reply, StartsWith("HTTP/1.1 400")) << request;
    EXPECT_THAT(reply, HasSubstr("invalid_request")) << request;
  }
}

TEST(Exchange, LimitsTheWholeHead) {
  const TestServer server(echo);
  const auto head_of = [](size_t size) {
    std::string head = "GET / HTTP/1.1\r\n";
    while (head.size() + 100 < size) head += "Filler: 0123456789\r\n";
    return head + "A: " + std::string(size - head.size() - 7, 'a') + "\r\n\r\n";
  };
  EXPECT_THAT(round_trip(server.url(), head_of(http::max_head_bytes)), StartsWith("HTTP/1.1 200"));
  for (const size_t size : {http::max_head_bytes + 1, 16 * MiB}) {
    EXPECT_THAT(round_trip(server.url(), head_of(size)), StartsWith("HTTP/1.1 431"));
  }
}

TEST(Exchange, RefusesAStatedOversizeWithoutWaitingForIt) {
  const TestServer server(echo);
  RawSocket client(server.url());
  client.send("POST / HTTP/1.1\r\nContent-Length: 99999999999\r\nExpect: 100-continue\r\n\r\n");
  EXPECT_THAT(client.read_to_end(), StartsWith("HTTP/1.1 413"));
}

TEST(Exchange, AClientThatSendsEverythingFirstStillGetsItsRefusal) {
  const TestServer server(echo);
  const std::string body(4 * body_limit, 'x');
  EXPECT_THAT(round_trip(server.url(), sized_post(body)), StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(round_trip(server.url(), chunked_post(body, MiB)), StartsWith("HTTP/1.1 413"));
}

TEST(Exchange, InvitesTheBodyWhenTheHandlerReads) {
  const TestServer server(echo);
  RawSocket client(server.url());
  client.send("POST / HTTP/1.1\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n");
  EXPECT_EQ(client.read_through("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  client.send("hi");
  EXPECT_THAT(client.read_through(">"), EndsWith("</|hi>"));
}

TEST(Exchange, NeverTakesAnUnreadBodyForARequest) {
  const TestServer server(refuse_unread);
  const std::string inner = "GET /inner HTTP/1.1\r\n\r\n";
  for (const std::string& body : {inner, std::string(100000, '\n') + inner}) {
    const std::string reply = round_trip(server.url(), sized_post(body));
    EXPECT_THAT(reply, StartsWith("HTTP/1.1 401"));
    EXPECT_THAT(reply.substr(1), Not(HasSubstr("HTTP/1.1")));
  }
}

TEST(Exchange, SendsNoBodyForHead) {
  const TestServer server(echo);
  EXPECT_THAT(round_trip(server.url(), "HEAD / HTTP/1.1\r\n\r\n"),
              EndsWith("Content-Length: 4\r\n\r\n"));
}

TEST(Exchange, EndsAStreamWithTheLastChunkOnlyIfItIsWhole) {
  const TestServer whole(streaming("abc"));
  EXPECT_THAT(round_trip(whole.url(), "GET / HTTP/1.1\r\n\r\n"),
              EndsWith("chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n"));
  EXPECT_THAT(round_trip(whole.url(), "GET / HTTP/1.0\r\n\r\n"), EndsWith("close\r\n\r\nabc"));

  const TestServer broken(streaming("abc", platform_fault("lost")));
  RawSocket client(broken.url());
  client.send("GET / HTTP/1.1\r\n\r\n");
  EXPECT_THAT(client.read_to_end(), EndsWith("3\r\nabc\r\n"));
}

TEST(Exchange, ClosesOnAClientThatGoesSilent) {
  const test::MemoryCap cap(8);
  const std::vector<std::pair<http::Timeouts, std::string>> cases = {
      {{.idle_seconds = brief}, ""},
      {{.head_seconds = brief}, "GET / HTTP/1.1\r\nHo"},
      {{.stall_seconds = brief}, "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nso far"},
  };
  for (const auto& [timeouts, sent] : cases) {
    const TestServer server(echo, timeouts);
    RawSocket client(server.url());
    client.send(sent);
    EXPECT_EQ(client.read_to_end(), "") << sent;
  }
}

TEST(Exchange, GivesUpOnAClientThatStopsReading) {
  const test::MemoryCap cap(8);
  std::atomic<bool> gave_up = false;
  const auto flood = [&](http::Exchange& exchange) -> Task<> {
    const std::string piece(MiB, 'x');
    exchange.begin_reply({});
    for (int sent = 0; sent < 256 && !gave_up; ++sent) {
      const Result<> result = co_await exchange.send(piece);
      gave_up = !result;
    }
  };
  const TestServer server(flood, {.stall_seconds = brief});
  const RawSocket client(server.url());
  client.send("GET / HTTP/1.1\r\n\r\n");
  EXPECT_TRUE(eventually([&] { return gave_up.load(); }));
}

TEST(Exchange, SetsNoDeadlineOnAHandler) {
  const auto slow = [](http::Exchange& exchange) -> Task<> {
    std::string body(1, '\0');
    best_effort(co_await exchange.read(body));
    co_await sleep_until(after_seconds(1.5));
    co_await refuse_unread(exchange);
  };
  const TestServer server(slow, {.idle_seconds = 1, .head_seconds = 1, .stall_seconds = 1});
  EXPECT_THAT(round_trip(server.url(), sized_post("x")), EndsWith("refused"));
}

TEST(Exchange, AHandlerRunsOnAfterItsClientHasGone) {
  const Event client_gone;
  std::atomic<int> step = 0;
  const auto patient = [&](http::Exchange& exchange) -> Task<> {
    step = 1;
    co_await client_gone.wait();
    co_await refuse_unread(exchange);
    step = 2;
  };
  const TestServer server(patient);
  RawSocket client(server.url());
  client.send("GET / HTTP/1.1\r\n\r\n");
  ASSERT_TRUE(eventually([&] { return step == 1; }));
  client.close();
  client_gone.set();
  EXPECT_TRUE(eventually([&] { return step == 2; }));
}

}  // namespace
}  // namespace dsec::test
