#include "layers/store_rigs.h"

#include "base/file.h"
#include "base/text.h"

namespace dsec::layers {

QuirkyFs::~QuirkyFs() { EXPECT_EQ(take_log("violations"), ""); }

std::string QuirkyFs::mount_of(int host) const { return concat(program_.address(), "/host", host); }

void QuirkyFs::set_fault(const std::string& name, bool on) const {
  const std::string path = concat(folder_.path, "/", name);
  if (on) write_file(AT_FDCWD, path, "").value();
  if (!on) std::filesystem::remove(path);
}

std::string QuirkyFs::take_log(const std::string& name) const {
  const std::string path = concat(folder_.path, "/", name);
  std::string log = read_file(AT_FDCWD, path).value();
  write_file(AT_FDCWD, path, "").value();
  return log;
}

ScopedVariables::Values test_aws_variables() {
  return {{"AWS_ACCESS_KEY_ID", "dsec-test-key"},
          {"AWS_SECRET_ACCESS_KEY", "dsec/test+secret"},
          {"AWS_SESSION_TOKEN", {}},
          {"AWS_REGION", "us-east-1"},
          {"AWS_PROFILE", {}},
          {"AWS_CONFIG_FILE", "/dev/null"},
          {"AWS_SHARED_CREDENTIALS_FILE", "/dev/null"}};
}

std::string seaweedfs_endpoint() {
  static const SupportProgram server("seaweedfs", "");
  return server.address();
}

}  // namespace dsec::layers
