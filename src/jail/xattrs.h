#pragma once

#include <map>
#include <string>

#include "base/result.h"

namespace dsec::jail {

// The extended attributes of a sandbox's file, as the host sees them. Does not follow a link at
// the end of `path`.
Result<std::map<std::string, std::string>> read_xattrs(const std::string& path);

}  // namespace dsec::jail
