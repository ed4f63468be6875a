#pragma once

#include <optional>
#include <string>

#include "layers/layer_bytes.h"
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

// Layers in an object store, under the keys of keys.h. Each part is published after what it refers
// to, so a crash leaves nothing that points at nothing.
class LayerStore {
 public:
  explicit LayerStore(ObjectStore& objects) : objects_(&objects) {}

  ObjectStore& objects() { return *objects_; }

  Result<> publish(const LayerManifest& manifest, ObjectStore::Draft& metadata,
                   ObjectStore::Draft& data, ObjectStore::IfPresent if_present);

  Result<std::optional<LayerManifest>> find(const std::string& digest);

  // Fails as damaged if an object is missing or of the wrong size, or a reader has reported it.
  Result<> check(const LayerManifest& manifest);

  // Reads straight from the store, and checks every chunk's digest.
  Result<LayerBytes> open(const std::string& digest);

  // An entry that this version cannot use counts as missing.
  Result<std::optional<IndexEntry>> look_up(const std::string& tar_digest);
  Result<> index(const std::string& tar_digest, const IndexEntry& entry);

 private:
  ObjectStore* objects_;
};

}  // namespace dsec::layers
