#include "layers/rewrite/contents.h"

#include <algorithm>

#include "base/units.h"
#include "layers/erofs/format.h"

namespace dsec::layers {

std::vector<StoredRun> stored_runs(const erofs::Inode& file) {
  std::vector<StoredRun> runs;
  const uint64_t chunk_size = uint64_t{1} << file.chunk_bits;
  for (size_t chunk = 0; chunk < file.chunk_blocks.size(); ++chunk) {
    if (file.chunk_blocks[chunk] == erofs::no_block) continue;
    const StoredRun run = {.offset = chunk * chunk_size,
                           .size = std::min(chunk_size, file.attributes.size - chunk * chunk_size),
                           .data_offset = file.chunk_blocks[chunk] * erofs::block_size};
    if (!runs.empty() && runs.back().offset + runs.back().size == run.offset &&
        runs.back().data_offset + runs.back().size == run.data_offset) {
      runs.back().size += run.size;
    } else {
      runs.push_back(run);
    }
  }
  return runs;
}

uint64_t place_in_data(const erofs::Inode& inode) {
  for (const uint32_t block : inode.chunk_blocks) {
    if (block != erofs::no_block) return uint64_t{block} + 1;
  }
  return 0;
}

Result<> read_contents(const LayerBytes& layer, const erofs::Inode& file, const OnPiece& on_piece) {
  std::string piece;
  for (const StoredRun& run : stored_runs(file)) {
    for (uint64_t done = 0; done < run.size; done += piece.size()) {
      piece.resize(std::min(run.size - done, MiB));
      DSEC_TRY(layer.read_data(run.data_offset + done, piece));
      DSEC_TRY(on_piece(run.offset + done, piece));
    }
  }
  return {};
}

}  // namespace dsec::layers
