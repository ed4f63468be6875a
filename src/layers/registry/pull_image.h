#pragma once

#include "layers/registry/attempts.h"
#include "layers/source/source.h"

namespace dsec::layers::registry {

// Reads the manifest of a tag or digest, and its configuration. The layers keep `pull`.
Result<ImageSource> pull_image(const std::shared_ptr<const Pull>& pull, const std::string& version);

}  // namespace dsec::layers::registry
