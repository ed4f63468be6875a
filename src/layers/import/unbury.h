#pragma once

#include "layers/image_record.h"
#include "layers/import/repository.h"
#include "service/image_layers.h"

// The work behind service/image_layers.h. Blocking.
namespace dsec::layers {

struct Unburier {
  LayerStore& store;
  Repository& repository;
  Work& work;
  int64_t merge_under = 0;

  Result<std::vector<ImageLayers::BuriedFile>> list(const ImageRecord& image,
                                                    const ImageLayers::Matters& matters) const;
  // Gives a record that is sealed, and not yet named.
  Result<ImageRecord> drop(const ImageRecord& original, const ImageRecord& source,
                           const ImageLayers::Rewrite& rewrite) const;
};

}  // namespace dsec::layers
