#include "memory_cap.h"

#include <gtest/gtest-spi.h>

#include "base/units.h"

namespace dsec {
namespace {

void hold_under_cap(size_t bytes) {
  const test::MemoryCap cap(8);
  const std::string held(bytes, 'x');
  EXPECT_EQ(held.find('y'), std::string::npos);
}

TEST(MemoryCap, SeesAPeakThatHasPassed) {
  EXPECT_NONFATAL_FAILURE(hold_under_cap(64 * MiB), "passed its cap");
  hold_under_cap(MiB);
}

}  // namespace
}  // namespace dsec
