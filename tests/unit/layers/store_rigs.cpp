#include "layers/store_rigs.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "base/file.h"
#include "base/text.h"

namespace dsec::layers {
namespace {

std::filesystem::path find_e2e_folder() {
  auto folder = std::filesystem::read_symlink("/proc/self/exe");
  while (folder.has_relative_path() && !exists(folder / "tests/e2e/support")) {
    folder = folder.parent_path();
  }
  return folder / "tests/e2e";
}

}  // namespace

SupportProgram::SupportProgram(const std::string& module, const std::string& argument) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  link_.reset(ends[0]);
  Fd theirs(ends[1]);

  const std::string name = "support." + module;
  const std::array<const char*, 5> argv{"/usr/bin/python3", "-m", name.c_str(), argument.c_str()};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, find_e2e_folder().c_str());
  const int error =
      posix_spawn(&pid_, argv[0], &actions, nullptr, const_cast<char**>(argv.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  theirs.reset();

  for (char c = 0; read(link_.get(), &c, 1) == 1 && c != '\n';) address_ += c;
  if (error != 0 || address_.empty()) throw std::runtime_error(name + " did not start");
}

SupportProgram::~SupportProgram() {
  link_.reset();
  waitpid(pid_, nullptr, 0);
}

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
