#include "jail/helper/numa.h"

#include <gtest/gtest.h>

namespace dsec::jail {
namespace {

TEST(Numa, ReadsTheKernelsLists) {
  EXPECT_EQ(parse_cpu_list("0-2,8,10-11\n"), (CpuList{0, 1, 2, 8, 10, 11}));
  EXPECT_EQ(parse_cpu_list("\n"), CpuList());
}

TEST(Numa, NodesTakeTurnsInProportionToTheirCpus) {
  const CpuList large = {0, 1, 2, 3};
  const CpuList small = {4, 5};
  const NumaNodes nodes({large, {}, small});
  std::vector<CpuList> chosen;
  for (size_t turn = 6; turn < 12; ++turn) chosen.push_back(nodes.cpus_for(turn, 2));
  EXPECT_EQ(chosen, (std::vector{large, small, large, small, large, large}));
  EXPECT_EQ(nodes.cpus_for(1, 3), CpuList());
  EXPECT_EQ(NumaNodes({large, {}}).cpus_for(0, 1), CpuList());
}

}  // namespace
}  // namespace dsec::jail
