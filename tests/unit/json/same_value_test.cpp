#include "json/same_value.h"

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "memory_cap.h"

namespace dsec::json {
namespace {

TEST(SameValue, ComparesOnlySoDeep) {
  const test::MemoryCap cap(16);
  auto are_same_at = [](size_t depth) {
    const std::string lists = std::string(depth, '[') + std::string(depth, ']');
    return same_value(lists, " " + lists, std::equal_to<>());
  };
  EXPECT_TRUE(are_same_at(512));
  EXPECT_FALSE(are_same_at(513));
  EXPECT_FALSE(are_same_at(1'000'000));
}

}  // namespace
}  // namespace dsec::json
