#pragma once

#include <vector>

#include "leaks/rules/scope.h"
#include "model/leak.h"
#include "service/image_layers.h"

// The leaks that no sandbox's files show.
namespace dsec::leaks {

// One for each part of the tree, however many files it has.
std::vector<Leak> lower_layer_leaks(std::span<const ImageLayers::BuriedFile> files);

// Takes the secrets out of the values.
std::vector<Leak> clean_variables(StringMap& env, const Scope& scope);

}  // namespace dsec::leaks
