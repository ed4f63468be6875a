#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "layers/store/manifest.h"
#include "layers/store/object_store.h"

namespace dsec::layers {

// Reads a blob from the store, a few chunks to a request, for a reader that mostly goes forward.
class BlobReader {
 public:
  BlobReader(ObjectStore& store, Blob blob);

  Result<> read(uint64_t offset, std::span<char> buffer);

 private:
  Result<> load(size_t first_chunk);

  ObjectStore* store_;
  Blob blob_;
  std::vector<uint64_t> stored_offsets_;  // of each chunk, and of the end
  std::unique_ptr<ObjectStore::Object> object_;
  uint64_t window_offset_ = 0;
  std::string window_;
};

}  // namespace dsec::layers
