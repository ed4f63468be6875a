#pragma once

#include "jail/layer_mounts.h"
#include "layers/local_layer.h"

namespace dsec::backends {

// Blocking.
inline Result<jail::LayerMounts::Held> mount_layer(jail::LayerMounts& mounts,
                                                   const layers::LocalCopy& layer) {
  return mounts.hold({layer->digest, layer->metadata_path, layer->data_path});
}

}  // namespace dsec::backends
