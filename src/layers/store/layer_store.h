#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "layers/store/manifest.h"
#include "layers/store/object_store.h"

namespace dsec::layers {

// What a tar was converted to.
struct IndexEntry {
  int64_t format = layer_format;
  std::string layer;
  std::string diff_id;

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("layer", self.layer);
    visit("diff_id", self.diff_id);
  }
};

// How layers lie in an object store:
//   objects/HEX   a blob, named by the digest of its stored bytes
//   layers/HEX    a manifest, named by the layer's digest
//   index/HEX     an index entry, named by the digest of a tar, compressed or not
// Each is published after what it refers to, so a crash leaves nothing that points at nothing.
class LayerStore {
 public:
  explicit LayerStore(std::unique_ptr<ObjectStore> objects) : objects_(std::move(objects)) {}

  Result<std::unique_ptr<ObjectStore::Draft>> draft() { return objects_->draft(); }
  Result<> publish(const LayerManifest& manifest, ObjectStore::Draft& metadata,
                   ObjectStore::Draft& data, ObjectStore::IfPresent if_present);

  Result<std::optional<LayerManifest>> find(const std::string& digest);

  // Writes the blob, uncompressed, to the empty file `fd`, and checks every chunk's digest.
  Result<> copy_out(const Blob& blob, int fd, const std::stop_token& stop);

  // An entry that this version cannot use counts as missing.
  Result<std::optional<IndexEntry>> look_up(const std::string& tar_digest);
  Result<> index(const std::string& tar_digest, const IndexEntry& entry);

 private:
  std::unique_ptr<ObjectStore> objects_;
};

}  // namespace dsec::layers
