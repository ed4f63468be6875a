#include "guest/output_buffer.h"

#include <gtest/gtest.h>

namespace dsec::guest {
namespace {

TEST(OutputBuffer, KeepsAllUpToTheLimitAndThenBothEnds) {
  OutputBuffer buffer(5);
  buffer.append("abcde");
  EXPECT_FALSE(buffer.truncated());
  EXPECT_EQ(buffer.head_and_tail(), "abcde");
  buffer.append("f");
  EXPECT_TRUE(buffer.truncated());
  EXPECT_EQ(buffer.head_and_tail(), "abdef");
  EXPECT_EQ(buffer.size(), 6);
}

TEST(OutputBuffer, EndlessOutputTakesBoundedMemory) {
  OutputBuffer buffer(100);
  for (int round = 0; round < 10000; ++round) buffer.append("0123456");
  EXPECT_LE(buffer.bytes_held(), 150);
  EXPECT_EQ(buffer.size(), 70000);
}

TEST(OutputBuffer, OffsetsShowTheGap) {
  OutputBuffer buffer(4);
  buffer.append("0123456789");
  const auto [head, tail] = buffer.since(1);
  EXPECT_EQ(std::pair(head.offset, head.bytes), std::pair(size_t{1}, std::string_view("1")));
  EXPECT_EQ(std::pair(tail.offset, tail.bytes), std::pair(size_t{8}, std::string_view("89")));
  EXPECT_TRUE(buffer.since(99)[1].bytes.empty());
}

TEST(OutputBuffer, UndeliveredBytesAreKeptPastTheLimit) {
  OutputBuffer buffer(0);
  buffer.append("0123456789", 7);
  EXPECT_EQ(buffer.since(0)[1].bytes, "789");
  EXPECT_EQ(buffer.head_and_tail(), "");
}

}  // namespace
}  // namespace dsec::guest
