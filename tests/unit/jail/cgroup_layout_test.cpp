#include "jail/cgroup_layout.h"

#include <gtest/gtest.h>

namespace dsec::jail {
namespace {

using Names = std::vector<std::string>;

TEST(CgroupLayout, PureV2) {
  const auto layout =
      parse_cgroup_layout(
          "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n",
          "0::/user.slice/a:b\n")
          .value();
  ASSERT_EQ(layout.size(), 1);
  EXPECT_EQ(layout[0].own_path, "/user.slice/a:b");
  EXPECT_EQ(layout[0].controllers, (Names{"cpu", "memory", "pids"}));
}

TEST(CgroupLayout, HybridWithSharedHierarchiesAndAPartialMount) {
  const auto layout = parse_cgroup_layout(
                          "1 0 0:1 / /c/cpuset rw - cgroup cgroup rw,cpuset\n"
                          "2 0 0:2 /box /c/both rw - cgroup cgroup rw,cpu,cpuacct,memory\n"
                          "3 0 0:3 / /c/unified rw - cgroup2 cgroup2 rw\n",
                          "3:cpuset:/\n2:cpu,cpuacct,memory:/box/me\n0::/\n")
                          .value();
  ASSERT_EQ(layout.size(), 2);
  EXPECT_EQ(layout[0].controllers, Names{"pids"});
  EXPECT_EQ(layout[0].own_path, "");
  EXPECT_EQ(layout[1].controllers, (Names{"cpu", "memory"}));
  EXPECT_EQ(layout[1].mount_point + layout[1].own_path, "/c/both/me");
}

TEST(CgroupLayout, V1AloneIsRefused) {
  EXPECT_FALSE(parse_cgroup_layout("1 0 0:1 / /c/cpu rw - cgroup cgroup rw,cpu\n", "1:cpu:/\n"));
}

}  // namespace
}  // namespace dsec::jail
