#include "dockerfile/run_output.h"

#include <gmock/gmock.h>

namespace dsec::dockerfile {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

TEST(RunOutput, HoldsBackHalfACharacter) {
  RunOutput output;
  EXPECT_EQ(output.add("a\xE2\x82"), "a");
  EXPECT_EQ(output.add("\xAC é"), "€ é");
  EXPECT_EQ(output.add("\xF0"), "");
  EXPECT_EQ(output.finish(), "\xF0");
}

TEST(RunOutput, AFailureEndsWithAHarmlessTail) {
  RunOutput output;
  output.add(std::string(100'000, 'x') + "\n\x1B[2Jlast\n");
  const std::string message = output.judge({.exit_code = 3}, {}).error().message;
  EXPECT_THAT(message, HasSubstr("exit code 3"));
  EXPECT_THAT(message, EndsWith("x\n [2Jlast"));
  EXPECT_LT(message.size(), 4096);
  EXPECT_THAT(output.judge({.outcome = Outcome::out_of_memory}, {}).error().message,
              HasSubstr("memory_limit_mb"));
  EXPECT_TRUE(output.judge({.exit_code = 0}, {}));
}

}  // namespace
}  // namespace dsec::dockerfile
