#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "base/random.h"

namespace dsec::test {

class ScratchDir {
 public:
  ScratchDir() { std::filesystem::create_directory(path); }
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  const std::string path = testing::TempDir() + "dsec-" + random_hex(12);
};

}  // namespace dsec::test
