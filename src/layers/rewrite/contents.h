#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "layers/erofs/inode.h"
#include "layers/layer_bytes.h"

// The contents of a decoded layer's files.
namespace dsec::layers {

// A run of a file that is not a hole.
struct StoredRun {
  uint64_t offset = 0;  // in the file
  uint64_t size = 0;
  uint64_t data_offset = 0;
};
std::vector<StoredRun> stored_runs(const erofs::Inode& file);

// Files sorted by this are read in the data's order. It is 0 for those that have no data.
uint64_t place_in_data(const erofs::Inode& inode);

using OnPiece = std::function<Result<>(uint64_t offset, std::string_view bytes)>;

// Gives all but the holes, in order.
Result<> read_contents(const LayerBytes& layer, const erofs::Inode& file, const OnPiece& on_piece);

}  // namespace dsec::layers
