#include "base/text.h"

#include <gtest/gtest.h>

namespace dsec {
namespace {

TEST(Quote, EscapesWhatATerminalWouldActOn) {
  EXPECT_EQ(quote("a\nb\x1b[2J"), R"('a\x0ab\x1b[2J')");
  EXPECT_EQ(quote("caf\xC3\xA9 \xFF \xC2\x9B"), "'caf\xC3\xA9 \\xff \\xc2\\x9b'");
}

TEST(Quote, CutsLongText) {
  EXPECT_EQ(quote(std::string(5000, 'x')), "'" + std::string(299, 'x') + "...'");
}

TEST(Utf8, StopsAtOverlongSurrogateAndCutSequences) {
  EXPECT_EQ(valid_utf8_prefix("a\xF0\x9F\x98\x80"), 5);
  for (const char* bad :
       {"a\xC0\x80", "a\xE0\x80\x80", "a\xED\xA0\x80", "a\xF4\x90\x80\x80", "a\xE2\x82"}) {
    EXPECT_EQ(valid_utf8_prefix(bad), 1) << quote(bad);
  }
}

TEST(ParseNumber, TakesAllOfTheTextOrNothing) {
  EXPECT_EQ(parse_number<int>("-12"), -12);
  for (const char* bad : {"", "12x", " 1", "256", "-1"})
    EXPECT_FALSE(parse_number<uint8_t>(bad)) << bad;
}

TEST(FindCounter, MatchesWholeKeys) {
  constexpr std::string_view lines = "oom_kill_disable 0\noom_kill 7\nMemFree:   12 kB\n";
  EXPECT_EQ(find_counter(lines, "oom_kill"), 7);
  EXPECT_EQ(find_counter(lines, "MemFree:"), 12);
  EXPECT_FALSE(find_counter(lines, "oom"));
}

}  // namespace
}  // namespace dsec
