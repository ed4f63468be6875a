#include "layers/batches/batches.h"

namespace dsec::layers {

Result<std::unique_ptr<Batches>> Batches::open(Importer& /*importer*/, meta::Store& /*metadata*/,
                                               size_t /*concurrent_imports*/) {
  return nullptr;
}

}  // namespace dsec::layers
