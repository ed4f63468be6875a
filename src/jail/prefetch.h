#pragma once

#include <sys/types.h>

#include <functional>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace dsec::jail {

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  bool operator==(const AddressRange&) const = default;
};

// The anonymous mappings with pages in swap, from the text of /proc/PID/smaps. A mapping of a file
// is left out, because prefetching it would read the whole file.
std::vector<AddressRange> swapped_ranges(std::string_view smaps);

// Starts reading those back, in large requests instead of one fault at a time.
Result<> prefetch_from_swap(pid_t pid, const std::function<bool()>& is_wanted);

}  // namespace dsec::jail
