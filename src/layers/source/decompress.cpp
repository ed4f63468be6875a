#include "layers/source/decompress.h"

namespace dsec::layers {

Result<bool> is_compressed(const Extent& extent) {
  DSEC_ASSIGN(const std::string start, extent.head(compression::mark_size));
  return compression::format_of(start) != nullptr;
}

}  // namespace dsec::layers
