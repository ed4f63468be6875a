#pragma once

#include "base/result.h"
#include "model/fields.h"

namespace dsec::layers {

// An ISO 9660 file system with these files, by name, in its root. Blocking.
Result<std::string> make_iso(const std::string& label, const StringMap& files);

}  // namespace dsec::layers
