#pragma once

#include <string_view>
#include <vector>

#include "base/result.h"

namespace dsec::layers {

// The names along a path in an archive, which point into `path`; none for the root. "." and ".."
// are resolved as text, a leading slash means the archive's root, and leaving that is an error.
Result<std::vector<std::string_view>> split_entry_path(std::string_view path);

}  // namespace dsec::layers
