#include "guest/accounts.h"

#include <gtest/gtest.h>

namespace dsec::guest {
namespace {

constexpr std::string_view passwd =
    "# note\nbroken:x\nada:x:1000:100:Ada:/home/ada:/bin/sh\r\nhuge:x:4294967295:0::/:\n";
constexpr std::string_view group = "users:x:100:\nsudo:x:27:bob,ada\r\nadam:x:9:adam";

TEST(Accounts, ANameOrNumberGetsItsGroupsAndHome) {
  for (const char* user : {"ada", "1000"}) {
    const Account account = find_account(user, passwd, group).value();
    EXPECT_EQ(account.uid, 1000);
    EXPECT_EQ(account.groups, (std::vector<gid_t>{100, 27}));
    EXPECT_EQ(account.home, "/home/ada");
  }
}

TEST(Accounts, AStatedGroupIsTheOnlyOne) {
  EXPECT_EQ(find_account("ada:sudo", passwd, group).value().groups, std::vector<gid_t>{27});
  EXPECT_EQ(find_account("7:8", passwd, group).value().gid, 8);
}

TEST(Accounts, RootNeedsNoFiles) { EXPECT_EQ(find_account("root:root", "", "").value().uid, 0); }

// To setresuid, 4294967295 would mean "stay root".
TEST(Accounts, UnknownNamesAndUnmappedIdsAreRefused) {
  for (const char* user : {"bob", "ada:wheel", "huge", "4294967295", "-1"}) {
    EXPECT_FALSE(find_account(user, passwd, group)) << user;
  }
}

}  // namespace
}  // namespace dsec::guest
