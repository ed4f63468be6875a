#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace dsec::layers {

inline constexpr std::string_view registry_scheme = "docker://";

// Checks a name of the form [HOST[:PORT]/]PATH[:TAG][@DIGEST], and adds ":latest" if it has neither
// tag nor digest. A leading "docker://" is dropped.
Result<std::string> full_image_name(std::string_view name);

// What to import for a create that names an unknown image; empty if it names no registry's.
std::string registry_source_for(std::string_view name, std::string_view default_registry);

}  // namespace dsec::layers
