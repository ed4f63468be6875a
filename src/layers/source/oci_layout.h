#pragma once

#include <string_view>

#include "layers/source/bundle.h"
#include "layers/source/source.h"

namespace dsec::layers {

bool is_oci_layout(const Bundle& bundle);

// `tag` may be empty if the layout holds one image. Of several platforms, takes this host's.
Result<ImageSource> read_oci_layout(const Bundle& bundle, std::string_view tag);

}  // namespace dsec::layers
