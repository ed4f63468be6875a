#pragma once

#include <memory>
#include <string>

namespace dsec::layers {

// A layer on this node, ready to mount: EROFS metadata whose one extra device is `data_path`.
struct LocalLayer {
  std::string digest;
  std::string metadata_path;
  std::string data_path;  // empty if the layer has no file contents
};

// The layer can be mounted for as long as any copy of this pointer is held.
using LocalCopy = std::shared_ptr<const LocalLayer>;

// A layer in two plain files that someone else looks after. `name` is shaped like a digest.
inline LocalCopy layer_of_files(std::string name, std::string metadata_path,
                                std::string data_path) {
  return std::make_shared<const LocalLayer>(std::move(name), std::move(metadata_path),
                                            std::move(data_path));
}

}  // namespace dsec::layers
