#include "layers/registry/registries.h"

namespace dsec::layers {

Result<std::unique_ptr<Registries>> Registries::make(const RegistryOptions& /*options*/) {
  return nullptr;
}

}  // namespace dsec::layers
