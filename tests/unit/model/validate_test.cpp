#include "model/validate.h"

#include <gtest/gtest.h>

#include <cmath>

namespace dsec {
namespace {

std::string verdict(const auto& request) {
  const Result<> valid = validate(request);
  return valid ? "valid" : valid.error().message;
}

std::string verdict_on(SandboxSpec spec) {
  spec.container_image = "base";
  return verdict(CreateRequest{.spec = std::move(spec)});
}

TEST(Validate, ASpecsRefusalNamesTheFieldAndTheLimit) {
  EXPECT_EQ(verdict_on({}), "valid");
  EXPECT_EQ(verdict_on({.memory_limit_mb = 1}),
            "memory_limit_mb must be from 8 to 16777216, not 1");
  EXPECT_EQ(verdict_on({.cpu_cores_limit = std::nan("")}),
            "cpu_cores_limit must be from 0.01 to 4096, not nan");
  EXPECT_EQ(verdict_on({.shm_size_mb = 4096}), "shm_size_mb must be from 1 to 2048, not 4096");
  EXPECT_EQ(verdict_on({.workdir = "app"}), "workdir must be absolute, not 'app'");
  EXPECT_EQ(verdict_on({.env = {{"A=B", ""}}}), "env has the bad name 'A=B'");
  EXPECT_EQ(verdict(CreateRequest{}), "container_image is required");
}

TEST(Validate, ACommandIsAProgramOrAScript) {
  EXPECT_EQ(verdict(CommandSpec{.argv = {"true"}}), "valid");
  EXPECT_EQ(verdict(CommandSpec{.script = ""}), "valid");
  EXPECT_NE(verdict(CommandSpec{}), "valid");
  EXPECT_NE(verdict(CommandSpec{.argv = {"true"}, .script = "true"}), "valid");
  EXPECT_NE(verdict(CommandSpec{.script = "true", .cwd = "/"}), "valid");
}

TEST(Validate, ANulByteCannotCutAnArgumentShort) {
  EXPECT_EQ(verdict(CommandSpec{.argv = {std::string("a\0b", 3)}}),
            "an argument in argv contains a NUL byte");
  EXPECT_EQ(verdict(FileRequest{.path = std::string("a\0b", 3)}), "path contains a NUL byte");
}

}  // namespace
}  // namespace dsec
