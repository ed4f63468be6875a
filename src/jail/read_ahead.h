#pragma once

#include <functional>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::jail {

// EROFS on plain files reads ahead by 128 KiB, whatever its disk does, which halves the speed of
// large files. This calls `mount`, and then tries to widen that for the new mount alone.
Result<Fd> mount_with_wide_read_ahead(const std::function<Result<Fd>()>& mount);

}  // namespace dsec::jail
