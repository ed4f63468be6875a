#pragma once

#include <string>
#include <vector>

#include "layers/archives.h"
#include "layers/layer_bytes.h"

// Layers that lie in memory. What gives a plain value must succeed.
namespace dsec::layers {

Result<LayerBytes> try_make_layer(const LayerContents& contents);
LayerBytes make_layer(const LayerContents& contents);
LayerBytes layer_of_tar(std::string_view tar);
LayerBytes layer_of(const std::vector<Member>& members);

std::string data_of(const LayerBytes& layer);

// Sorted lines: "/dir/", "/dir/ opaque", "/file=contents", "/link -> target", "/name deleted".
std::vector<std::string> listing_of(const LayerBytes& layer);

// Entries of every kind, with every kind of attribute.
std::vector<Member> varied_members();

}  // namespace dsec::layers
