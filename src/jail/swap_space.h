#pragma once

#include <string>

#include "base/result.h"

// Swap that a server adds to the host. Paused sandboxes live in it, so it outlasts the server.
namespace dsec::jail {

// 0 for none.
struct SwapSizes {
  uint64_t file_bytes = 0;
  uint64_t zram_bytes = 0;  // before compression
};

// What an earlier server of this state directory set up stays as it is.
Result<> set_up_swap(const std::string& state_dir, SwapSizes sizes);

// Succeeds if there is none.
Result<> remove_swap(const std::string& state_dir);

}  // namespace dsec::jail
