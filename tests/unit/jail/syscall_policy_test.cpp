#include "jail/helper/syscall_policy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace dsec::jail::policy {
namespace {

TEST(SyscallPolicy, NothingDangerousIsAllowedAndNothingIsListedTwice) {
  std::set<std::string_view> names;
  for (const std::string_view group : allowed) {
    for (const std::string_view name : split(group, ' '))
      EXPECT_TRUE(names.insert(name).second) << name;
  }
  for (const char* name : {"io_uring_setup", "socketcall", "fsopen", "open_tree", "modify_ldt"}) {
    EXPECT_FALSE(names.contains(name)) << name;
  }
  for (const std::string_view name : split(forbidden, ' '))
    EXPECT_TRUE(names.insert(name).second) << name;
}

TEST(SyscallPolicy, NoSocketFamilyReachesTheHost) {
  for (const int family : {AF_VSOCK, AF_ALG, AF_BLUETOOTH, AF_XDP}) {
    EXPECT_EQ(std::ranges::count(socket_families, family), 0) << family;
  }
}

}  // namespace
}  // namespace dsec::jail::policy
