#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace dsec::layers {

// Checks a name of the form [HOST[:PORT]/]PATH[:TAG], and adds ":latest" if it has no tag.
Result<std::string> full_image_name(std::string_view name);

}  // namespace dsec::layers
