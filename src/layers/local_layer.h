#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/result.h"

namespace dsec::layers {

// What to mount for a layer at this moment.
struct MountSource {
  std::string key;  // a mount that was made under the same key will do
  std::string metadata_path;
  std::string data_path;
  std::string witness;               // once this file is gone, an idle mount is of no more use
  std::shared_ptr<const void> keep;  // the paths are good while this is held
  bool is_lazy = false;              // a read of the data may go to the store
};

// A layer on this node: EROFS metadata whose one extra device is its data.
struct LocalLayer {
  std::string digest;
  // Both are empty unless the layer was whole on this node when it was asked for.
  std::string metadata_path;
  std::string data_path;  // empty if the layer has no file contents
  // Set where the files can change while the layer is held. Blocking.
  std::function<Result<MountSource>()> locate;
};

// The layer can be mounted for as long as any copy of this pointer is held.
using LocalCopy = std::shared_ptr<const LocalLayer>;

// Blocking.
inline Result<MountSource> source_of(const LocalLayer& layer) {
  if (layer.locate) return layer.locate();
  return MountSource{layer.digest, layer.metadata_path, layer.data_path, layer.metadata_path};
}

// A layer in two plain files that someone else looks after. `name` is shaped like a digest.
inline LocalCopy layer_of_files(std::string name, std::string metadata_path,
                                std::string data_path) {
  return std::make_shared<const LocalLayer>(
      LocalLayer{std::move(name), std::move(metadata_path), std::move(data_path)});
}

}  // namespace dsec::layers
