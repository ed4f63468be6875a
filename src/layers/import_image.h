#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "layers/repository.h"
#include "model/image.h"

namespace dsec::layers {

struct ImportedImage {
  ImageInfo info;                // all but the name
  std::vector<LocalCopy> stack;  // the layers to mount, lowest first
};

// Blocks until every layer of `source` is in the store and the cache.
Result<ImportedImage> import_image(const std::string& source, Repository& repository,
                                   LayerCache& cache, const std::stop_token& stop,
                                   const std::function<void(const ImportProgress&)>& report);

}  // namespace dsec::layers
