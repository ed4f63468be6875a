#pragma once

#include <string>

namespace dsec {

// Who makes a call. Names and keys belong to the project.
struct Caller {
  std::string principal;
  std::string project;
};

}  // namespace dsec
