#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "layers/cache/store_link.h"
#include "layers/store/manifest.h"

namespace dsec::layers {

enum class Part : uint8_t { metadata, data };

inline const Blob& blob_of(const LayerManifest& manifest, Part part) {
  return part == Part::metadata ? manifest.metadata : manifest.data;
}

inline size_t chunk_length(const Blob& blob, size_t index) {
  return std::min(chunk_size, static_cast<uint64_t>(blob.size) - (index * chunk_size));
}

Result<LayerManifest> fetch_manifest(ObjectStore& store, const std::string& digest);

// A link can garble bytes too, so the store is blamed only after this many tries.
inline constexpr int tries_before_blame = 3;

// Leaves the mark that makes the next import of the layer write it again.
void report_damage(ObjectStore& store, const std::string& digest, const Error& error);

// The platform fault for a reader that gave up on the layer, with the remedy if there is one.
Failure unreadable(const std::string& digest, const Error& error);

// Reads one layer's chunks from the store. Blocking, and safe from any thread.
class StoredLayer {
 public:
  StoredLayer(const StoreLink& link, std::string digest, LayerManifest manifest);

  const std::string& digest() const { return digest_; }
  // Good for sizes and digests. Where the chunks lie may have changed since.
  const LayerManifest& manifest() const { return *manifest_; }

  // One try, with one request. Gives `count` chunks, each uncompressed and checked.
  std::vector<Result<std::string>> fetch(Part part, size_t first, size_t count);

 private:
  struct Opened {
    std::shared_ptr<ObjectStore> store;
    std::string key;
    std::unique_ptr<ObjectStore::Object> object;
    std::vector<uint64_t> offsets;  // of each chunk, and of the end
  };

  Result<std::shared_ptr<const Opened>> open(Part part);
  void distrust(Part part, const Error& error);

  const StoreLink& link_;
  const std::string digest_;
  const std::shared_ptr<const LayerManifest> manifest_;
  std::mutex mutex_;
  std::shared_ptr<const LayerManifest> latest_;
  bool maybe_mended_ = false;
  std::array<std::shared_ptr<const Opened>, 2> opened_;
};

}  // namespace dsec::layers
