#include "auth/authenticator.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "base/file.h"
#include "http/scratch_dir.h"

namespace dsec::test {
namespace {

std::string token_in(const ScratchDir& dir) {
  return read_file(AT_FDCWD, dir.path + "/admin.token").value();
}

TEST(Authenticator, MakesAPrivateTokenOnce) {
  const ScratchDir dir;
  ASSERT_TRUE(Authenticator::open(dir.path));
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(dir.path + "/admin.token").permissions(),
            perms::owner_read | perms::owner_write);
  const std::string token = token_in(dir);
  const Caller caller = Authenticator::open(dir.path).value().check_token(token).value();
  EXPECT_EQ(caller.principal, "admin");
  EXPECT_EQ(caller.project, "default");
}

TEST(Authenticator, RefusesEveryOtherToken) {
  const ScratchDir dir;
  const ScratchDir other;
  const Authenticator authenticator = Authenticator::open(dir.path).value();
  ASSERT_TRUE(Authenticator::open(other.path));
  const std::string token = token_in(dir);
  const std::string all_but_last = token.substr(0, token.size() - 1);
  for (const std::string& wrong :
       {std::string(), all_but_last, all_but_last + "x", token + "0", token_in(other)}) {
    const Result<Caller> caller = authenticator.check_token(wrong);
    ASSERT_FALSE(caller) << wrong;
    EXPECT_EQ(caller.error().code, ErrorCode::unauthenticated);
  }
}

TEST(Authenticator, TakesAnOperatorsTokenUnlessItIsWeak) {
  const ScratchDir dir;
  const std::string path = dir.path + "/admin.token";
  ASSERT_TRUE(write_file(AT_FDCWD, path, "chosen-by-the-operator\n"));
  EXPECT_TRUE(Authenticator::open(dir.path).value().check_token("chosen-by-the-operator"));
  for (const char* weak : {"", "\n", "short", "long enough, but with spaces"}) {
    ASSERT_TRUE(write_file(AT_FDCWD, path, weak));
    EXPECT_FALSE(Authenticator::open(dir.path)) << weak;
  }
}

TEST(Authenticator, ASignatureOutlivesARestartAndOpensOnePortOnly) {
  const ScratchDir dir;
  const ScratchDir other;
  const std::string signature = Authenticator::open(dir.path).value().sign_port("1a", 80);
  const Authenticator restarted = Authenticator::open(dir.path).value();
  EXPECT_TRUE(restarted.check_port("1a", 80, signature));
  EXPECT_FALSE(restarted.check_port("1a", 81, signature));
  EXPECT_FALSE(restarted.check_port("1b", 80, signature));
  EXPECT_FALSE(restarted.check_port("a", 801, signature));
  EXPECT_FALSE(restarted.check_port("1a", 80, ""));
  EXPECT_FALSE(restarted.check_token(signature));
  EXPECT_FALSE(Authenticator::open(other.path).value().check_port("1a", 80, signature));
}

}  // namespace
}  // namespace dsec::test
