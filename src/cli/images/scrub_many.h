#pragma once

#include "cli/images/leaks.h"

namespace dsec::cli {

inline constexpr int64_t default_parallel_scrubs = 4;

// Scrubs each image SOURCE... to NAME..., unless that was made since. One that fails stops no
// other.
Result<int> scrub_by_prefix(const ImageScrubOptions& options);

}  // namespace dsec::cli
