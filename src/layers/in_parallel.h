#pragma once

#include <cstddef>
#include <functional>

#include "base/result.h"

namespace dsec::layers {

// Calls `work` for each index on a few threads, for requests that mostly wait for the store.
// Blocks, and stops at the first error.
Result<> in_parallel(size_t count, const std::function<Result<>(size_t)>& work);

}  // namespace dsec::layers
