#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::backends {

// Tells whether two files differ in more than their times and their other names.
class FileEquality {
 public:
  struct File {
    const Fd& dir;
    const struct stat& status;
  };

  explicit FileEquality(const std::function<Result<>()>& may_go_on) : may_go_on_(may_go_on) {}

  // Each is called `name`. Of directories, the entries do not count.
  Result<bool> are_same(const File& one, const File& other, const std::string& name);

 private:
  Result<bool> have_same_contents(const Fd& one, const Fd& other, uint64_t size);

  const std::function<Result<>()>& may_go_on_;
  std::string buffer_;
};

}  // namespace dsec::backends
