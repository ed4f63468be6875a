#pragma once

#include "jail/layer_mounts.h"
#include "layers/local_layer.h"

namespace dsec::backends {

// Blocking.
inline Result<jail::LayerMounts::Held> mount_layer(jail::LayerMounts& mounts,
                                                   const layers::LocalCopy& layer) {
  DSEC_ASSIGN(const layers::MountSource source, layers::source_of(*layer));
  return mounts.hold({source.key, source.metadata_path, source.data_path, source.witness});
}

}  // namespace dsec::backends
