#pragma once

#include <memory>
#include <stop_token>
#include <string_view>

#include "layers/registry/options.h"
#include "layers/source/source.h"

namespace dsec::layers {

// Pulls images. Blocking, and safe from any thread.
class Registries {
 public:
  // Checks the options, and asks no registry anything.
  static Result<std::unique_ptr<Registries>> make(const RegistryOptions& options);

  virtual ~Registries() = default;

  // `reference` is what follows "docker://". Reads the manifest and the configuration; a layer is
  // downloaded when it is read, and its `tar` has only a size.
  virtual Result<ImageSource> open(std::string_view reference, const std::stop_token& stop) = 0;
};

}  // namespace dsec::layers
