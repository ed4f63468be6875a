#include <gtest/gtest.h>

#include "base/syscall.h"
#include "base/text.h"
#include "wire/frame.h"

namespace dsec::wire {
namespace {

CommandSpec sample() {
  return {.argv = {"echo", ""},
          .env = {{"A", "1"}},
          .stdin_data = {std::string("\0\xFF", 2)},
          .timeout = 1.5,
          .merge_stderr = true,
          .terminal = TerminalSize{.rows = 3}};
}

TEST(Codec, RoundTrips) {
  const CommandSpec decoded = decode<CommandSpec>(encode(sample())).value();
  EXPECT_EQ(decoded.argv, sample().argv);
  EXPECT_EQ(decoded.timeout, 1.5);
  EXPECT_FALSE(decoded.script);
  EXPECT_EQ(encode(decoded), encode(sample()));
}

// Running guests outlive an upgrade, so these bytes are a promise.
TEST(Codec, TheEncodingIsFixed) {
  EXPECT_EQ(to_hex(encode(PortRequest{80})), "04000000706f7274080000005000000000000000");
  EXPECT_EQ(to_hex(Framer().header_for(FrameType::run, 5)), "0120000005000000");
}

TEST(Codec, SkipsUnknownFieldsAndDefaultsMissingOnes) {
  const TerminalSize size = decode<TerminalSize>(encode(PortRequest{80})).value();
  EXPECT_EQ(size.rows, 24);
}

TEST(Codec, DamageIsRefusedOrDecodesToSomethingValid) {
  const std::string whole = encode(sample());
  size_t refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(~flipped[at]);
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      const Result<CommandSpec> decoded = decode<CommandSpec>(damaged);
      EXPECT_TRUE(decoded ? decode<CommandSpec>(encode(*decoded)).has_value()
                          : failed_with(decoded, EPROTO));
      refused += static_cast<size_t>(!decoded);
    }
  }
  EXPECT_GT(refused, whole.size());
}

TEST(Framer, NumbersWrapAndAGapIsRefused) {
  Framer sender;
  Framer receiver;
  for (int count = 0; count < 70000; ++count)
    ASSERT_TRUE(receiver.accept_header(sender.header_for(FrameType::data, 1)));
  sender.header_for(FrameType::data, 1);
  EXPECT_TRUE(failed_with(receiver.accept_header(sender.header_for(FrameType::data, 1)), EPROTO));
}

TEST(Framer, RefusesAnOversizedFrame) {
  EXPECT_FALSE(Framer().accept_header(Framer().header_for(FrameType::data, max_data_payload + 1)));
  EXPECT_FALSE(Framer().accept_header(Framer().header_for(FrameType::ok, max_payload + 1)));
}

}  // namespace
}  // namespace dsec::wire
