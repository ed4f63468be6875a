#include "guest/executable.h"

#include <unistd.h>

#include <cerrno>

#include "base/file.h"
#include "base/text.h"

namespace dsec::guest {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Executable::Executable(std::vector<std::string> argv, const StringMap& env)
    : argv_(std::move(argv)) {
  for (const auto& [name, value] : env) env_.push_back(concat(name, "=", value));
  const std::string& program = argv_.at(0);
  if (program.empty() || program.contains('/')) {
    candidates_.push_back(program);
  } else {
    for (const std::string_view dir : split(env.at("PATH"), ':')) {
      candidates_.push_back(concat(dir.empty() ? "." : dir, "/", program));
    }
  }
  argv_pointers_ = pointers_to(argv_);
  env_pointers_ = pointers_to(env_);
}

int Executable::exec() const {
  int reason = ENOENT;
  for (const std::string& path : candidates_) {
    // A failed execve has already built a new address space, so looking first is cheaper.
    if (access(path.c_str(), F_OK) != 0 && candidates_.size() > 1) continue;
    execve(path.c_str(), argv_pointers_.data(), env_pointers_.data());
    if (errno != ENOENT && errno != ENOTDIR) reason = errno;
  }
  const Failure failure = system_failure(concat("cannot run ", quote(argv_[0])), reason);
  best_effort(write_all(STDERR_FILENO, failure.error().message + "\n"));
  return reason == ENOENT ? 127 : 126;
}

}  // namespace dsec::guest
