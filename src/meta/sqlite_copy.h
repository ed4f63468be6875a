#pragma once

#include <string>

#include "base/result.h"

namespace dsec::meta {

// Copies the database at `from`, as it is at one moment, into the empty file `to`. Another process
// may write to it meanwhile, and is not held up.
Result<> copy_sqlite(const std::string& from, const std::string& to);

}  // namespace dsec::meta
