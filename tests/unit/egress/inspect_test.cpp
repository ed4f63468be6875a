#include <gmock/gmock.h>

#include <random>

#include "base/lower_case.h"
#include "egress/index/package.h"
#include "egress/inspect/client_hello.h"
#include "egress/inspect/dns_message.h"
#include "egress/inspect/inspector.h"
#include "memory_cap.h"

namespace dsec::egress {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::Not;

const std::string good = "GET / HTTP/1.1\r\nHost: a.test:80\r\n\r\n";
const std::string evil = "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n";
const std::string post = "POST / HTTP/1.1\r\nHost: a.test\r\n";

Inspector strict() {
  return Inspector({.accept = [](const auto& host) { return host == "a.test"; }});
}

// What goes on, with "!" at the end if it was denied. How it is cut must make no difference.
std::string passed(const std::string& bytes) {
  std::vector<std::string> results;
  for (const size_t piece : {bytes.size(), size_t{1}, size_t{7}}) {
    Inspector inspector = strict();
    std::string& out = results.emplace_back();
    for (size_t at = 0; at < bytes.size(); at += piece) {
      if (inspector.feed(bytes.substr(at, piece), out)) continue;
      out += '!';
      break;
    }
  }
  EXPECT_THAT(results, testing::Each(results[0]));
  return results[0];
}

std::string block(int width, const std::string& bytes) {
  std::string out;
  while (width-- > 0) out += static_cast<char>(bytes.size() >> (8 * width));
  return out + bytes;
}

std::string name_extension(const std::string& name) {
  return "\0\0"s + block(2, block(2, "\0"s + block(2, name)));
}

std::string hello(const std::string& extensions, size_t record_size = 9999) {
  const std::string message = "\1" + block(3, std::string(34, 'r') + block(1, "") + block(2, "cc") +
                                                  block(1, "\0"s) + block(2, extensions));
  std::string records;
  for (size_t at = 0; at < message.size(); at += record_size)
    records += "\x16\x03\x01" + block(2, message.substr(at, record_size));
  return records;
}

TEST(Inspector, FindsEveryRequestBehindAnyBody) {
  const std::string sized = post + "Content-Length: 32\r\n\r\n" + evil;
  const std::string chunked =
      post + "Transfer-Encoding: Chunked\r\n\r\n20;x=y\r\n" + evil + "\r\n0\r\nSum: 1\r\n\r\n";
  ASSERT_EQ(evil.size(), 32);
  const std::string honest = good + sized + "\r\n" + chunked + good;
  EXPECT_EQ(passed(honest + evil), honest + "!");
}

TEST(Inspector, RefusesWhatServersReadDifferently) {
  const test::MemoryCap cap(8);
  for (const std::string& head : {
           post + "Host: b.test\r\n\r\n",
           post + "Host : b.test\r\n\r\n",
           post + " b.test\r\n\r\n",
           post + "X: y\rHost: b.test\r\n\r\n",
           post + "X: y\n\n",
           post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
           post + "Content-Length: +1\r\n\r\n",
           post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
           post + "Transfer-Encoding: gzip, chunked\r\n\r\n",
           post + "X: " + std::string(longest_http_head, 'y'),
           "GET / HTTP/1.0\r\n\r\n"s,
           "GET / HTTP/1.1\r\nHost: a.test:80@b.test\r\n\r\n"s,
           "GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"s,
           "GET http://a.test@b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"s,
           "GET https://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"s,
           "CONNECT a.test:80 HTTP/1.1\r\nHost: a.test\r\n\r\n"s,
           "PRI * HTTP/2.0\r\n\r\n"s,
           "\r\n" + good,
       }) {
    EXPECT_EQ(passed(head), "!") << head.substr(0, 99);
  }
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  for (const char* size : {"0x1\r\n", "1\n", "1 \r\n", "100000000\r\n", "1;a=\"\r\n"})
    EXPECT_EQ(passed(chunked + size), chunked + "!") << size;
}

TEST(Inspector, OnlyAGrantedWebSocketEndsTheWatch) {
  const std::string asks = post + "Upgrade: websocket\r\n\r\n";
  EXPECT_EQ(passed(post + "Upgrade: h2c\r\n\r\n" + evil), post + "\r\n!");
  EXPECT_EQ(passed(good + asks + evil), good + post + "\r\n!");
  for (const bool is_granted : {true, false}) {
    Inspector inspector = strict();
    std::string out;
    EXPECT_TRUE(inspector.feed(asks + evil, out));
    EXPECT_EQ(out, asks);
    EXPECT_EQ(inspector.settle_upgrade(is_granted, out), is_granted);
    EXPECT_EQ(out, is_granted ? asks + evil : asks);
  }
}

TEST(Inspector, TakesATlsHelloWithOneAllowedName) {
  const std::string encrypted_hello = "\xFE\x0D" + block(2, "grease");
  for (const size_t record_size : {1, 9999}) {
    const std::string bytes = hello(encrypted_hello + name_extension("A.test"), record_size);
    EXPECT_EQ(passed(bytes + "more"), bytes + "more");
  }
  for (const std::string& extensions :
       {name_extension("b.test"), ""s, name_extension("a.test") + name_extension("b.test"),
        name_extension("a.test\0.b.test"s), name_extension("a.test") + "\0"s}) {
    EXPECT_EQ(passed(hello(extensions)), "!");
  }
}

TEST(Dns, AnswersOneQuestionAndNothingElse) {
  const std::string header = "id\1\0\0\1\0\0\0\0\0\0"s;
  const std::string question = "\1a\4Test\0\0\1\0\1"s;
  const DnsQuery query = DnsQuery::parse(header + question + "more").value();
  EXPECT_EQ(query.name, "a.Test");
  EXPECT_EQ(query.answer(DnsQuery::Verdict::found, 0x01020304),
            "id\x81\x80\0\1\0\1\0\0\0\0"s + question + "\xC0\x0C\0\1\0\1\0\0\0\5\0\4\1\2\3\4"s);
  EXPECT_FALSE(DnsQuery::parse(header + "\xC0\x0C\0\1\0\1"s));
  for (size_t size = 0; size < question.size(); ++size)
    EXPECT_FALSE(DnsQuery::parse(header + question.substr(0, size)));
}

TEST(Index, KeepsOnlyLinksOfItsOwn) {
  const Package package =
      read_pypi("p",
                R"(<A data-x="a>b" HREF='../p-1%2Bx.whl?s=1&amp;t#sha256=1' data-yanked
                      data-upload-time="2020-01-01T00:00:00Z" data-requires-python="&gt;=3">
                   <a href=https://x.test/p-2.whl data-provenance="https://x.test/2"><a href=")",
                false)
          .value();
  EXPECT_EQ(package.releases.at(0).url, "../p-1%2Bx.whl?s=1&t");
  EXPECT_THAT(show_pypi(package, {}), HasSubstr(R"(<a href="/files/p/p-2.whl">)"));
  const std::string early = show_pypi(package, {.before = 2e9});
  EXPECT_THAT(early,
              HasSubstr(R"(p-1%2bx.whl#sha256=1" data-requires-python="&gt;=3" data-yanked)"));
  EXPECT_THAT(early, Not(HasSubstr("p-2")));
}

TEST(Index, LatestFallsBackToTheHighestRelease) {
  std::string versions;
  std::string times;
  for (const char* version : {"1.10.0", "1.9.0", "2.0.0-rc.1", "2.0.0"}) {
    versions += ",\""s + version + R"(":{"dist":{"tarball":"t"}})";
    times += ",\""s + version + (version == "2.0.0"s ? R"(":"2030-01-01")" : R"(":"2020-01-01")");
  }
  const Package package =
      read_npm("p", R"({"dist-tags":{"latest":"2.0.0","old":"1.9.0"},"versions":{"odd":7)" +
                        versions + R"(},"time":{"odd":7)" + times + "}}")
          .value();
  EXPECT_THAT(show_npm(package, {.before = 1.7e9}),
              HasSubstr(R"("dist-tags":{"latest":"1.10.0","old":"1.9.0"})"));
}

// Under the sanitizers, which do most of the checking.
TEST(Parsers, BearDamagedInput) {
  std::mt19937 random(1);
  for (const std::string& whole :
       {hello(name_extension("a.test"), 20), post + "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n",
        "id\1\0\0\1\0\0\0\0\0\0\1a\4Test\0\0\1\0\1"s, "<a href='x' y=z>"s}) {
    for (int round = 0; round < 2000; ++round) {
      std::string bytes = whole.substr(0, whole.size() - (random() % 8));
      bytes[random() % bytes.size()] = static_cast<char>(random());
      std::string out;
      strict().feed(bytes, out);
      EXPECT_TRUE(bytes.starts_with(out));
      EXPECT_TRUE(out.empty() || lower_case(out).contains("a.test") ||
                  lower_case(read_client_hello(out).server_name) == "a.test");
      DnsQuery::parse(bytes);
      EXPECT_TRUE(read_pypi("p", bytes, false));
    }
  }
}

}  // namespace
}  // namespace dsec::egress
