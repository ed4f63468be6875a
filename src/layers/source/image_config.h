#pragma once

#include <string_view>
#include <vector>

#include "layers/source/bundle.h"
#include "layers/source/source.h"

namespace dsec::layers {

// Reads the image configuration at `path`, which OCI and Docker write alike, and joins it to the
// image's layers, each of which gets its diff id.
Result<ImageSource> configure_image(const Bundle& bundle, std::string_view path,
                                    std::string_view digest, std::vector<LayerSource> layers);
Result<ImageSource> configure_image(std::string_view text, std::vector<LayerSource> layers);

// Whether a name that an archive gives an image is the one that `wanted` means: its tag alone, or
// the whole, with or without ":latest" and Docker Hub's prefix.
bool is_tagged(std::string_view name, std::string_view wanted);

// The error for when `wanted`, which may be empty, does not pick one image out of `names`.
Failure no_single_image(std::string_view wanted, const std::vector<std::string>& names);

}  // namespace dsec::layers
