#include <gmock/gmock.h>
#include <sys/resource.h>

#include <set>

#include "async/event.h"
#include "base/defer.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "http/loopback.h"
#include "http/target.h"

namespace dsec::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view get = "GET / HTTP/1.1\r\n\r\n";

Task<> name_thread(http::Exchange& exchange) {
  const http::Response response = {.body = concat("<", gettid(), ">")};
  co_await exchange.reply(response);
}

std::set<int> open_descriptors() {
  std::set<int> numbers;
  const std::vector<std::string> names = list_names(AT_FDCWD, "/proc/self/fd").value();
  for (const std::string& name : names) {
    if (const int number = std::stoi(name); fcntl(number, F_GETFD) >= 0) numbers.insert(number);
  }
  return numbers;
}

TEST(Server, ServesEveryAddressAndReportsItsUrl) {
  const ScratchDir dir;
  Loops loops(1);
  const std::string local = "unix:" + dir.path + "/api.sock";
  const auto server = http::Server::bind(loops, {"127.0.0.1:0", local}).value();
  server->start(name_thread);
  EXPECT_THAT(server->urls(), testing::ElementsAre(StartsWith("http://127.0.0.1:"), local));
  for (const std::string& url : server->urls()) {
    EXPECT_THAT(round_trip(url, get), StartsWith("HTTP/1.1 200"));
  }
}

TEST(Server, HoldsClientsUntilItStartsAndKeepsThemAfterItStopsAccepting) {
  Loops loops(1);
  const auto server = http::Server::bind(loops, {"127.0.0.1:0"}).value();
  RawSocket early(server->urls()[0]);
  ASSERT_TRUE(early.send(get));
  server->start(name_thread);
  EXPECT_THAT(early.read_through(">"), StartsWith("HTTP/1.1 200"));
  server->stop_accepting();
  EXPECT_FALSE(RawSocket(server->urls()[0]).connected());
  early.send(get);
  EXPECT_THAT(early.read_through(">"), StartsWith("HTTP/1.1 200"));
}

TEST(Server, SpreadsConnectionsOverTheLoops) {
  const TestServer server(name_thread);
  const std::string first = round_trip(server.url(), get);
  EXPECT_NE(round_trip(server.url(), get), first);
}

TEST(Server, RefusesAddressesThatAreMalformedOrTaken) {
  const ScratchDir dir;
  Loops loops(1);
  const std::string local = "unix:" + dir.path + "/live.sock";
  const auto live = http::Server::bind(loops, {"127.0.0.1:0", local}).value();
  ASSERT_TRUE(write_file(AT_FDCWD, dir.path + "/file", "keep"));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"7480", "HOST:PORT"},
      {"127.0.0.1:65536", "HOST:PORT"},
      {"::1:80", "HOST:PORT"},
      {"unix:", "1 to 107 bytes"},
      {"unix:" + dir.path + "/" + std::string(108, 'a'), "1 to 107 bytes"},
      {live->urls()[0].substr(std::string_view("http://").size()), "in use"},
      {local, "in use"},
      {"unix:" + dir.path + "/file", "in use"},
  };
  for (const auto& [address, cause] : cases) {
    const auto refused = http::Server::bind(loops, {address});
    ASSERT_FALSE(refused) << address;
    EXPECT_THAT(refused.error().message, HasSubstr(cause));
  }
  EXPECT_TRUE(RawSocket(local).connected());
  EXPECT_EQ(read_file(AT_FDCWD, dir.path + "/file").value(), "keep");
}

TEST(Server, ReplacesAStaleUnixSocketAndRemovesItsOwn) {
  const ScratchDir dir;
  const std::string path = dir.path + "/api.sock";
  const http::SocketAddress address = http::resolve({.unix_path = path}).value().front();
  ASSERT_EQ(bind(http::open_socket(address).value().get(), address.get(), address.size), 0);
  Loops loops(1);
  auto server = http::Server::bind(loops, {"unix:" + path}).value();
  server->start(name_thread);
  EXPECT_THAT(round_trip("unix:" + path, get), StartsWith("HTTP/1.1 200"));
  server.reset();
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(Server, OpensOnlyCloseOnExecDescriptorsAndLeavesNoneAfterItsLoopsStop) {
  const std::set<int> before = open_descriptors();
  {
    Loops loops(2);
    const auto server = http::Server::bind(loops, {"127.0.0.1:0"}).value();
    server->start(name_thread);
    RawSocket client(server->urls()[0]);
    client.send(get);
    client.read_through(">");
    for (const int number : open_descriptors()) {
      EXPECT_TRUE(before.contains(number) || fcntl(number, F_GETFD) == FD_CLOEXEC) << number;
    }
    loops.stop();
  }
  EXPECT_EQ(open_descriptors(), before);
}

TEST(Server, AcceptsAgainAfterRunningOutOfDescriptors) {
  // UBSan needs descriptors to check a type for the first time, so show it those of a retry now.
  log_warning("the next warning is expected");
  run_to_end(sleep_until(Clock::now()));

  Loops loops(1);
  const auto server = http::Server::bind(loops, {"127.0.0.1:0"}).value();
  server->start(name_thread);
  RawSocket first(server->urls()[0]);
  // The one loop answers the second request only after all that was due before the first.
  const auto let_loop_catch_up = [&] {
    for (int round = 0; round < 2; ++round) {
      first.send(get);
      EXPECT_TRUE(first.read_through(">").starts_with("HTTP/1.1 200"));
    }
  };
  let_loop_catch_up();

  const http::SocketAddress address =
      http::resolve(http::parse_url(server->urls()[0]).value()).value().front();
  const Fd waiting(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  rlimit usual = {};
  getrlimit(RLIMIT_NOFILE, &usual);
  {
    const Defer restore([&] { setrlimit(RLIMIT_NOFILE, &usual); });
    const rlimit none = {.rlim_cur = 0, .rlim_max = usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
    ASSERT_EQ(connect(waiting.get(), address.get(), address.size), 0);
    let_loop_catch_up();
  }
  EXPECT_THAT(round_trip(server->urls()[0], get), StartsWith("HTTP/1.1 200"));
}

TEST(Address, ParsesUrls) {
  EXPECT_EQ(http::parse_url("https://node").value().port, 443);
  EXPECT_TRUE(http::parse_url("https://node:1").value().uses_tls);
  EXPECT_EQ(http::authority_of(http::parse_url("http://[::1]:7480/").value()), "[::1]:7480");
  EXPECT_EQ(http::authority_of(http::parse_url("http://node").value()), "node:80");
  EXPECT_EQ(http::parse_url("unix:/run/a:b").value().unix_path, "/run/a:b");
  for (const char* url : {"node:80", "ftp://node", "http://", "http://node:80/v1"}) {
    EXPECT_FALSE(http::parse_url(url)) << url;
  }
}

TEST(Target, CarriesAnyBytes) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  const std::string text = http::format_target({{"a", bytes}, {{bytes, bytes}, {"b", ""}}});
  const http::Target target = http::parse_target(text).value();
  EXPECT_THAT(target.segments, testing::ElementsAre("a", bytes));
  EXPECT_THAT(target.query,
              testing::ElementsAre(testing::FieldsAre(bytes, bytes), testing::FieldsAre("b", "")));
}

TEST(Target, TakesPlusForASpaceOnlyInTheQuery) {
  const http::Target target = http::parse_target("/a+b?label=k=v+[w]").value();
  EXPECT_EQ(target.segments.at(0), "a+b");
  EXPECT_EQ(target.query.at(0).value, "k=v [w]");
}

TEST(Target, RefusesBadEscapes) {
  for (const char* text : {"/%", "/%4", "/%zz", "/?a=%", "/?a=b%4", "*"}) {
    EXPECT_FALSE(http::parse_target(text)) << text;
  }
}

}  // namespace
}  // namespace dsec::test
