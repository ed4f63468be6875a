#pragma once

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <filesystem>
#include <string>

#include "base/fd.h"

namespace dsec::test {

// A server of tests/e2e/support, which prints where it is and lives as long as this does.
class SupportProgram {
 public:
  SupportProgram(const std::string& module, const std::string& argument);
  SupportProgram(const SupportProgram&) = delete;
  SupportProgram& operator=(const SupportProgram&) = delete;
  ~SupportProgram();

  const std::string& address() const { return address_; }

 private:
  pid_t pid_ = 0;
  Fd link_;
  std::string address_;
};

inline std::filesystem::path find_e2e_folder() {
  auto folder = std::filesystem::read_symlink("/proc/self/exe");
  while (folder.has_relative_path() && !exists(folder / "tests/e2e/support")) {
    folder = folder.parent_path();
  }
  return folder / "tests/e2e";
}

inline SupportProgram::SupportProgram(const std::string& module, const std::string& argument) {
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

inline SupportProgram::~SupportProgram() {
  link_.reset();
  waitpid(pid_, nullptr, 0);
}

}  // namespace dsec::test
