#pragma once

#include "base/syscall.h"
#include "base/text.h"
#include "jail/layer_mounts.h"
#include "layers/cache/server/stall_history.h"
#include "layers/local_layer.h"

namespace dsec::backends {

// Blocking.
inline Result<jail::LayerMounts::Held> mount_layer(jail::LayerMounts& mounts,
                                                   const layers::LocalCopy& layer) {
  DSEC_ASSIGN(const layers::MountSource source, layers::source_of(*layer));
  auto held = mounts.hold(
      {source.key, source.metadata_path, source.data_path, source.witness, source.is_lazy});
  // From the layer server, since the kernel's own limit on open files does not bind root.
  if (failed_with(held, ENFILE)) {
    return overloaded(concat("the node has ", layers::most_lazy_mounts,
                             " partly cached layers mounted, which is its limit"));
  }
  return held;
}

}  // namespace dsec::backends
