#pragma once

#include <memory>
#include <string>
#include <vector>

#include "layers/local_layer.h"
#include "meta/store.h"
#include "model/image.h"
#include "service/images.h"

namespace dsec::layers {

// An image whose layers stay on this node for as long as this value is held.
struct PinnedImage {
  ImageInfo info;
  // What to mount, lowest first: each layer once, and none that an opaque root hides.
  std::vector<LocalLayer> layers;
};

// The node's images: their names, the store of layers, and the local copies that get mounted.
class Catalog : public Images {
 public:
  struct Options {
    std::string store_dir;  // compressed, immutable objects
    std::string cache_dir;  // local, uncompressed copies
  };

  static Result<std::unique_ptr<Catalog>> open(const Options& options, meta::Store& metadata);

  // On the create path: immediate, unless the layers must first be copied from the store.
  virtual Task<Result<std::shared_ptr<const PinnedImage>>> pin(const Caller& caller,
                                                               const std::string& name) = 0;

  // Abandons the imports under way and joins their threads.
  virtual void shut_down() = 0;
};

}  // namespace dsec::layers
