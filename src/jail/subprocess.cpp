#include "jail/subprocess.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/defer.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"

namespace dsec::jail {
namespace {

constexpr std::string_view own_executable = "/proc/self/exe";

// The tarball's launcher runs `LOADER --library-path DIR --argv0 NAME PROGRAM`. Our executable is
// then the loader, which must be told the same again.
std::vector<std::string> through_own_loader(std::vector<std::string> argv) {
  const std::string line = read_file(AT_FDCWD, "/proc/self/cmdline").value_or("");
  const std::vector<std::string_view> own = split(line, '\0');
  if (own.size() < 6 || own[1] != "--library-path" || own[3] != "--argv0") return argv;
  const std::array<std::string, 5> options = {"--library-path", std::string(own[2]), "--argv0",
                                              argv.at(0), std::string(own[5])};
  argv.insert(argv.begin() + 1, options.begin(), options.end());
  return argv;
}

}  // namespace

Result<Fd> load_program(const char* name, std::string_view bytes) {
  constexpr unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  constexpr unsigned executable = 0x10;  // MFD_EXEC, from Linux 6.3
  Result<Fd> made = DSEC_SYS_FD("memfd_create", memfd_create(name, flags | executable));
  if (failed_with(made, EINVAL)) made = DSEC_SYS_FD("memfd_create", memfd_create(name, flags));
  DSEC_ASSIGN(Fd file, std::move(made));
  DSEC_TRY(write_all(file.get(), bytes));
  DSEC_TRY(DSEC_SYS("chmod", fchmod(file.get(), 0111)));
  constexpr int seals = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;
  DSEC_TRY(DSEC_SYS("seal", fcntl(file.get(), F_ADD_SEALS, seals)));
  return file;
}

Result<pid_t> start_program(const std::string& path, const std::vector<std::string>& argv,
                            const std::vector<int>& descriptors, int output,
                            char* const* environment) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const Defer destroy([&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  });

  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_adddup2(&actions, std::max(output, STDIN_FILENO), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  int next = 3;
  const int end = next + static_cast<int>(descriptors.size());
  std::vector<Fd> lifted;  // so that no source has the number of a destination
  for (const int fd : descriptors) {
    DSEC_ASSIGN(lifted.emplace_back(), DSEC_SYS_FD("dup", fcntl(fd, F_DUPFD_CLOEXEC, end)));
    posix_spawn_file_actions_adddup2(&actions, lifted.back().get(), next++);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, end);

  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> words = path == own_executable ? through_own_loader(argv) : argv;
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  const std::array<char*, 1> empty = {nullptr};
  if (environment == nullptr) environment = empty.data();
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, path.c_str(), &actions, &attributes, arguments.data(), environment);
  if (error != 0) return system_failure("start " + argv.at(0), error);
  return pid;
}

Result<std::string> find_tool(std::string_view name, std::string_view package) {
  for (const char* dir : {"/usr/sbin/", "/sbin/", "/usr/bin/", "/usr/local/sbin/"}) {
    std::string path = concat(dir, name);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return platform_fault(concat(name, " is missing: install the package ", package));
}

Result<> run_tool(const std::vector<std::string>& argv, const std::vector<int>& descriptors) {
  DSEC_ASSIGN(auto pipe, make_pipe());
  DSEC_ASSIGN(const pid_t pid, start_program(argv.at(0), argv, descriptors, pipe.second.get()));
  pipe.second.reset();
  const std::string output = read_all(pipe.first.get(), MiB).value_or("");
  pipe.first.reset();
  int status = 0;
  DSEC_TRY(DSEC_SYS("wait", waitpid(pid, &status, 0)));
  if (status != 0) return platform_fault(concat(argv[0], " failed: ", quote(trim(output))));
  return {};
}

}  // namespace dsec::jail
