#pragma once

#include <memory>
#include <vector>

#include "layers/image_record.h"
#include "layers/local_layer.h"

namespace dsec::layers {

// An image whose layers can be mounted, and stay in the store, for as long as this value is held.
struct PinnedImage {
  ImageInfo info;  // with any of its names
  // What to mount, lowest first: each layer once, and none that an opaque root hides.
  std::vector<LocalCopy> layers;
  RecordPtr record;
};

using Pin = std::shared_ptr<const PinnedImage>;

}  // namespace dsec::layers
