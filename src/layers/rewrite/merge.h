#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "layers/layer_bytes.h"

namespace dsec::layers {

// Is given a path such as "/a/b". What it picks is left out, with all below it.
using LeaveOut = std::function<bool(std::string_view path)>;

// Makes one layer that, over any others, shows what overlayfs shows of `layers` (lowest first) over
// them. Whiteouts and opaque directories are kept. `leave_out` may be empty.
Result<> merge_layers(std::span<const LayerBytes> layers, const LeaveOut& leave_out,
                      erofs::Tree& tree, erofs::DataSink& data);

}  // namespace dsec::layers
