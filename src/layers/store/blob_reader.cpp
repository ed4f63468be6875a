#include "layers/store/blob_reader.h"

#include <zstd.h>

#include <algorithm>

#include "base/text.h"
#include "layers/store/keys.h"

namespace dsec::layers {
namespace {

constexpr size_t chunks_in_a_request = 16;

}  // namespace

BlobReader::BlobReader(ObjectStore& store, Blob blob)
    : store_(&store), blob_(std::move(blob)), stored_offsets_{0} {
  for (const Chunk& chunk : blob_.chunks) {
    stored_offsets_.push_back(stored_offsets_.back() + chunk.stored_size);
  }
}

Result<> BlobReader::read(uint64_t offset, std::span<char> buffer) {
  const auto size = static_cast<uint64_t>(blob_.size);
  if (offset > size || buffer.size() > size - offset) return damaged("a file lies past its data");
  while (!buffer.empty()) {
    if (offset < window_offset_ || offset >= window_offset_ + window_.size()) {
      DSEC_TRY(load(offset / chunk_size));
    }
    const size_t count = window_.copy(buffer.data(), buffer.size(), offset - window_offset_);
    buffer = buffer.subspan(count);
    offset += count;
  }
  return {};
}

Result<> BlobReader::load(size_t first_chunk) {
  const std::string key = object_key(blob_);
  if (!object_) {
    DSEC_ASSIGN(object_, store_->open(key));
  }
  if (!object_) return damaged(key + " is missing");
  const size_t end_chunk = std::min(first_chunk + chunks_in_a_request, blob_.chunks.size());
  const uint64_t begin = stored_offsets_[first_chunk];
  const uint64_t stored_size = stored_offsets_[end_chunk] - begin;
  DSEC_ASSIGN(const std::string stored, object_->read(begin, stored_size));
  if (stored.size() != stored_size) return damaged(key + " is missing or cut short");

  const uint64_t offset = first_chunk * chunk_size;
  std::string plain(std::min<uint64_t>(end_chunk * chunk_size, blob_.size) - offset, '\0');
  for (size_t index = first_chunk; index < end_chunk; ++index) {
    const Chunk& chunk = blob_.chunks[index];
    const size_t at = (index - first_chunk) * chunk_size;
    const size_t size = std::min<size_t>(chunk_size, plain.size() - at);
    const char* frame = &stored[stored_offsets_[index] - begin];
    if (ZSTD_decompress(&plain[at], size, frame, chunk.stored_size) != size ||
        digest_of(std::string_view(plain).substr(at, size)) != chunk.digest) {
      return damaged(concat(key, " does not match its digest at byte ", stored_offsets_[index]));
    }
  }
  window_offset_ = offset;
  window_ = std::move(plain);
  return {};
}

}  // namespace dsec::layers
