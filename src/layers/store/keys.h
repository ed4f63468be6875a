#pragma once

#include <string>

#include "layers/digest.h"
#include "layers/store/manifest.h"

// Where things lie in the store. docs/format.md has their formats.
namespace dsec::layers {

inline std::string object_key(const Blob& blob) { return "objects/" + hex_of(blob.object); }
inline std::string manifest_key(std::string_view layer) { return "layers/" + hex_of(layer); }
inline std::string index_key(std::string_view tar) { return "index/" + hex_of(tar); }

// Left, with any text, by a reader that found the layer damaged, so that an import mends it.
inline std::string damage_key(std::string_view layer) { return "damaged/" + hex_of(layer); }

// What the image reads when it starts.
inline std::string profile_key(std::string_view image) { return "profiles/" + hex_of(image); }

}  // namespace dsec::layers
