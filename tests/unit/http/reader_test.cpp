#include "http/reader.h"

#include <gtest/gtest.h>

#include "http/loopback.h"

namespace dsec::test {
namespace {

// Gives at most `step` bytes to each read.
class Trickle final : public ByteSource {
 public:
  Trickle(std::string bytes, size_t step) : source_(std::move(bytes)), step_(step) {}

  Task<Result<size_t>> read(std::span<char> buffer) override {
    return source_.read(buffer.first(std::min(step_, buffer.size())));
  }

 private:
  StringSource source_;
  size_t step_;
};

Result<std::string> body_of(const std::string& response, size_t step) {
  Trickle stream(response, step);
  http::MessageReader reader(stream);
  DSEC_TRY(block_on(reader.read_response("GET")));
  return block_on(http::read_whole(reader, reader.stated_body_size(), MiB));
}

const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

TEST(MessageReader, FindsTheSameBodyWhereverReadsEnd) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"HTTP/1.1 200 OK\r\nA: b\r\nContent-Length: 5\r\n\r\nhellomore", "hello"},
      {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\nhello", "hello"},
      {"HTTP/1.1 204 No Content\r\n\r\nmore", ""},
      {chunked + "2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: z\r\n\r\nmore", "hello"},
      {chunked + "5\r\nhello\r\n0\r\n\r\n", "hello"},
      {chunked + "0\r\n\r\n", ""},
  };
  for (const auto& [response, body] : cases) {
    for (size_t step = 1; step <= response.size(); ++step) {
      EXPECT_EQ(body_of(response, step).value_or("failed"), body) << response << step;
    }
  }
}

TEST(MessageReader, JudgesADamagedMessageTheSameWhereverReadsEnd) {
  const std::string sound = chunked + "2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nA: b\r\n\r\n";
  for (size_t place = 0; place < sound.size(); ++place) {
    for (const char* damage : {"", "\r", "\n", "\r\n", " ", "0", ";", "\"", "\xff"}) {
      const std::string damaged = std::string(sound).replace(place, 1, damage);
      EXPECT_EQ(body_of(damaged, 1).value_or("failed"), body_of(damaged, MiB).value_or("failed"))
          << testing::PrintToString(damaged);
    }
  }
}

TEST(MessageReader, NeverTakesAPartForTheWhole) {
  for (const std::string& whole : {chunked + "2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n",
                                   std::string("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")}) {
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_FALSE(body_of(whole.substr(0, size), MiB)) << whole.substr(0, size);
    }
  }
}

TEST(MessageReader, RefusesFramingWithoutEnd) {
  std::string interim;
  for (int count = 0; count < 100; ++count) interim += "HTTP/1.1 102 Processing\r\n\r\n";
  for (const std::string& response : {
           interim + chunked + "0\r\n\r\n",
           chunked + "1;" + std::string(MiB, 'x') + "\r\na\r\n0\r\n\r\n",
           chunked + "0\r\nA: " + std::string(MiB, 'x') + "\r\n\r\n",
       }) {
    EXPECT_FALSE(body_of(response, MiB));
  }
}

}  // namespace
}  // namespace dsec::test
