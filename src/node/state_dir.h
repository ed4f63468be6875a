#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::node {

// A state directory, held by this process alone. The kernel lets go when the process ends.
class StateDir {
 public:
  // Makes it if needed. Fails if another process holds it.
  static Result<StateDir> lock(const std::string& path);

  // The process that holds it, if any. Never call this from the holder.
  static Result<std::optional<pid_t>> holder(const std::string& path);

  // Absolute.
  const std::string& path() const { return path_; }
  std::string file(std::string_view name) const;

 private:
  std::string path_;
  Fd lock_;
};

}  // namespace dsec::node
