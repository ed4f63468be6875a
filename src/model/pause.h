#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dsec {

// What a pause did with a sandbox's memory, which includes its page cache.
struct PauseResult {
  int64_t memory_bytes_before = 0;
  int64_t memory_bytes_after = 0;
  int64_t swapped_bytes = 0;  // all that it now has in swap, before any compression
  std::vector<std::string> warnings;

  static void fields(auto& self, auto&& visit) {
    visit("memory_bytes_before", self.memory_bytes_before);
    visit("memory_bytes_after", self.memory_bytes_after);
    visit("swapped_bytes", self.swapped_bytes);
    visit("warnings", self.warnings);
  }
};

}  // namespace dsec
