#pragma once

#include "service/image_layers.h"

namespace dsec::layers {

class Catalog;

// Lasts as long as the catalog, which must be one that `Catalog::open` made.
ImageLayers& image_layers_of(Catalog& catalog);

}  // namespace dsec::layers
