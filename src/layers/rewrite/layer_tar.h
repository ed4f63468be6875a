#pragma once

#include <functional>
#include <string_view>

#include "layers/layer_bytes.h"

namespace dsec::layers {

using WriteBytes = std::function<Result<>(std::string_view bytes)>;

// Writes the layer as an OCI layer's tar, in many small pieces. If it holds something that a tar
// cannot express, nothing is written. An opaque root is ignored, as overlayfs ignores it.
Result<> write_layer_tar(const LayerBytes& layer, const WriteBytes& write);

}  // namespace dsec::layers
