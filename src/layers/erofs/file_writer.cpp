#include "layers/erofs/file_writer.h"

#include <algorithm>
#include <array>
#include <bit>

#include "layers/erofs/format.h"

namespace dsec::layers::erofs {
namespace {

// Large chunks keep the metadata small. A sparse file needs small ones, since a hole is a whole
// number of chunks, so it gets the smallest that cut it in at most 2^16.
unsigned chunk_bits_for(const Attributes& attributes) {
  constexpr int largest_dense_bits = 26;
  constexpr int sparse_count_bits = 16;
  const auto size_bits = static_cast<int>(std::bit_width(std::max(attributes.size, 1UL) - 1));
  const int bits =
      attributes.sparse ? size_bits - sparse_count_bits : std::min(size_bits, largest_dense_bits);
  return std::max<int>(bits, block_bits);
}

}  // namespace

Result<> check_addressable(uint64_t data_size) {
  if (data_size / block_size >= no_block) return invalid_request("the layer is over 16 TiB");
  return {};
}

uint64_t chunk_count(const Attributes& attributes) {
  return units_for(attributes.size, uint64_t{1} << chunk_bits_for(attributes));
}

FileWriter::FileWriter(Inode& inode, DataSink& data) : inode_(&inode), data_(&data) {
  inode.chunk_bits = chunk_bits_for(inode.attributes);
  inode.chunk_blocks.assign(chunk_count(inode.attributes), no_block);
}

Result<> FileWriter::write(uint64_t offset, std::string_view bytes) {
  const uint64_t size = inode_->attributes.size;
  if (offset < position_ || offset > size || bytes.size() > size - offset) {
    return invalid_request("its contents overlap, or do not fit its size");
  }
  while (!bytes.empty()) {
    if (offset >= chunk_end_) {
      DSEC_TRY(pad_to(chunk_end_));
      const uint64_t chunk = offset >> inode_->chunk_bits;
      position_ = chunk << inode_->chunk_bits;
      chunk_end_ = std::min((chunk + 1) << inode_->chunk_bits, round_up(size, block_size));
      DSEC_TRY(check_addressable(data_->size() + chunk_end_ - position_));
      inode_->chunk_blocks[chunk] = static_cast<uint32_t>(data_->size() / block_size);
    }
    DSEC_TRY(pad_to(offset));
    const std::string_view part = bytes.substr(0, chunk_end_ - offset);
    DSEC_TRY(data_->append(part));
    bytes.remove_prefix(part.size());
    offset += part.size();
    position_ = offset;
  }
  return {};
}

Result<> FileWriter::finish() { return pad_to(chunk_end_); }

Result<> FileWriter::pad_to(uint64_t offset) {
  static constexpr std::array<char, block_size> zeros{};
  while (position_ < offset) {
    const size_t count = std::min(offset - position_, block_size);
    DSEC_TRY(data_->append({zeros.data(), count}));
    position_ += count;
  }
  return {};
}

}  // namespace dsec::layers::erofs
