#pragma once

#include <string>
#include <vector>

#include "model/fields.h"

namespace dsec::guest {

// A program to exec, laid out before the fork so that the child touches few pages.
class Executable {
 public:
  // Finds argv[0] on the PATH of `env`.
  Executable(std::vector<std::string> argv, const StringMap& env);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Returns only on failure, as a shell would: it says why on stderr, and gives 127 or 126.
  int exec() const;

 private:
  std::vector<std::string> argv_;
  std::vector<std::string> env_;
  std::vector<std::string> candidates_;
  std::vector<char*> argv_pointers_;
  std::vector<char*> env_pointers_;
};

}  // namespace dsec::guest
