#pragma once

#include <string_view>

#include "base/result.h"

namespace dsec::layers {

// Fails with quota_exceeded once the disk under `fd` is nearly full, so that an import of any size
// leaves room for the server's records and for sandboxes. `place` names that disk.
Result<> check_free_space(int fd, std::string_view place);

}  // namespace dsec::layers
