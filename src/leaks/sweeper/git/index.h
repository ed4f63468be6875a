#pragma once

#include <vector>

#include "leaks/sweeper/git/encoding.h"

namespace dsec::leaks::git {

// What is staged, and every object that the file names.
struct Index {
  std::vector<std::string> paths;
  std::vector<Id> blobs;
  std::vector<Id> trees;
  std::vector<std::pair<std::string, Id>> submodules;  // the path and the commit of each

  // Empty if there is no such file.
  static Result<Index> read(const std::string& path, size_t id_size);
};

}  // namespace dsec::leaks::git
