#pragma once

#include <functional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::jail {

// Stops all processes beneath a v2 cgroup for as long as it lives, and then leaves them as it
// found them. They can still be killed.
class Freezer {
 public:
  Freezer() = default;
  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;
  ~Freezer();

  // Returns once none is running. One that is in the kernel stops only on its way out, and
  // `may_wait` is asked meanwhile.
  Result<> freeze(int dir, const std::string& path, const std::function<Result<>()>& may_wait);

  void leave_frozen() { control_.reset(); }

  // For a cgroup that was left frozen. Succeeds if there is no such cgroup.
  static Result<> thaw(int dir, const std::string& path);

 private:
  Fd control_;  // kept open, so that a lack of descriptors cannot prevent the thaw
};

}  // namespace dsec::jail
