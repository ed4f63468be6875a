#include "layers/registry/credential_helper.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "base/file.h"
#include "base/text.h"
#include "http/scratch_dir.h"

namespace dsec::layers::registry {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class CredentialHelper : public testing::Test {
 protected:
  void SetUp() override { setenv("PATH", concat(folder_.path, ":", path_).c_str(), 1); }
  void TearDown() override { setenv("PATH", path_.c_str(), 1); }

  Result<Credentials> ask(std::string_view script,
                          std::chrono::milliseconds timeout = std::chrono::seconds(60)) {
    const std::string program = folder_.path + "/docker-credential-test";
    DSEC_TRY(write_file(AT_FDCWD, program, concat("#!/bin/sh\n", script), 0700));
    return ask_credential_helper("test", "r.example", {}, timeout);
  }

  const std::string path_ = std::getenv("PATH");
  const test::ScratchDir folder_;
};

TEST_F(CredentialHelper, Answers) {
  const Credentials given =
      ask(R"sh(echo "{\"Username\":\"$1\",\"Secret\":\"$(cat)\"}")sh").value();
  EXPECT_EQ(given.user, "get");
  EXPECT_EQ(given.password, "r.example");
  EXPECT_EQ(ask(R"(echo '{"Username":"<token>","Secret":"t"}')").value().identity_token, "t");
  EXPECT_TRUE(ask("echo credentials not found in native keychain; exit 1").value().empty());
}

TEST_F(CredentialHelper, InheritsNoDescriptor) {
  const Fd open_across_exec(fcntl(STDERR_FILENO, F_DUPFD, 50));
  EXPECT_TRUE(ask(concat("test ! -e /proc/self/fd/", open_across_exec.get(), " && echo {}")));
}

TEST_F(CredentialHelper, FailuresRepeatNoOutput) {
  for (const char* script : {"echo hunter2; exit 1", "echo '\"hunter2\"'", "yes hunter2"}) {
    const auto given = ask(script);
    ASSERT_FALSE(given) << script;
    EXPECT_THAT(given.error().message,
                AllOf(HasSubstr("docker-credential-test"), Not(HasSubstr("hunter2"))));
  }
  EXPECT_THAT(ask("sleep 600", std::chrono::milliseconds(50)).error().message,
              HasSubstr("no answer in time"));
  EXPECT_THAT(ask_credential_helper("absent", "r", {}).error().message, HasSubstr("No such file"));
  EXPECT_THAT(ask_credential_helper("x/../../sh", "r", {}).error().message,
              HasSubstr("not a helper's name"));
}

TEST_F(CredentialHelper, OnlyOneThatRanIsWorthAnotherTry) {
  EXPECT_TRUE(ask("exit 1").error().retryable);
  EXPECT_TRUE(ask("sleep 600", std::chrono::milliseconds(1)).error().retryable);
  EXPECT_FALSE(ask_credential_helper("absent", "r", {}).error().retryable);
}

}  // namespace
}  // namespace dsec::layers::registry
