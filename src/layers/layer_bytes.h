#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "base/result.h"
#include "layers/erofs/file_writer.h"
#include "layers/erofs/tree.h"

namespace dsec::layers {

// Makes a layer: puts its entries in the tree and their contents in the sink. Blocking.
using LayerContents = std::function<Result<>(erofs::Tree& tree, erofs::DataSink& data)>;

// A layer that exists, open for reading.
struct LayerBytes {
  std::string metadata;  // the EROFS image
  uint64_t data_size = 0;
  // Fills the buffer from that offset of the data. Blocking, and quickest in rising order.
  std::function<Result<>(uint64_t offset, std::span<char> buffer)> read_data;
};

}  // namespace dsec::layers
