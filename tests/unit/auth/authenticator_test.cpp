#include "auth/authenticator.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "auth/directory.h"
#include "base/file.h"
#include "http/scratch_dir.h"

namespace dsec::test {
namespace {

std::string token_in(const ScratchDir& dir) {
  return read_file(AT_FDCWD, dir.path + "/admin.token").value();
}

Result<Authenticator> open_in(const ScratchDir& dir) {
  static const ScratchDir shared;
  static const auto store = meta::open_sqlite(shared.path + "/access.db").value();
  static const Directory directory(*store);
  return Authenticator::open(dir.path, directory);
}

TEST(Authenticator, MakesAPrivateTokenOnce) {
  const ScratchDir dir;
  ASSERT_TRUE(open_in(dir));
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(dir.path + "/admin.token").permissions(),
            perms::owner_read | perms::owner_write);
  const std::string token = token_in(dir);
  const Caller caller = open_in(dir).value().check_token(token).value();
  EXPECT_EQ(caller.principal, "admin");
  EXPECT_EQ(caller.project, "default");
}

TEST(Authenticator, RefusesEveryOtherToken) {
  const ScratchDir dir;
  const ScratchDir other;
  const Authenticator authenticator = open_in(dir).value();
  ASSERT_TRUE(open_in(other));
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
  EXPECT_TRUE(open_in(dir).value().check_token("chosen-by-the-operator"));
  for (const char* weak : {"", "\n", "short", "long enough, but with spaces"}) {
    ASSERT_TRUE(write_file(AT_FDCWD, path, weak));
    EXPECT_FALSE(open_in(dir)) << weak;
  }
}

TEST(Authenticator, ASignatureOutlivesARestartAndOpensOnePortOnly) {
  const ScratchDir dir;
  const ScratchDir other;
  const std::string signature = open_in(dir).value().sign_port(Authenticator::anyone(), "1a", 80);
  const Authenticator restarted = open_in(dir).value();
  EXPECT_TRUE(restarted.check_port("1a", 80, signature));
  EXPECT_FALSE(restarted.check_port("1a", 81, signature));
  EXPECT_FALSE(restarted.check_port("1b", 80, signature));
  EXPECT_FALSE(restarted.check_port("a", 801, signature));
  EXPECT_FALSE(restarted.check_port("1a", 80, ""));
  EXPECT_FALSE(restarted.check_token(signature));
  EXPECT_FALSE(open_in(other).value().check_port("1a", 80, signature));
}

// Workers and URLs that are in use must hold across an upgrade. From Python's hmac.
TEST(Authenticator, TheOperatorsSignaturesKeepTheirForm) {
  const ScratchDir dir;
  ASSERT_TRUE(write_file(AT_FDCWD, dir.path + "/admin.token", "chosen@by-the-operator"));
  const Authenticator authenticator = open_in(dir).value();
  const Caller admin = authenticator.check_token("chosen@by-the-operator@default").value();
  EXPECT_EQ(authenticator.sign_run_code(admin), "987235f521c219c32f4cc4e76c39a481");
  const Caller worker =
      authenticator.check_token("worker.1a.6a.9737035f38d9b0d0da6cd3d3202cec4b").value();
  EXPECT_EQ(worker.job, "j");
  EXPECT_FALSE(worker.is_operator || worker.has(Right::manage));
}

}  // namespace
}  // namespace dsec::test
