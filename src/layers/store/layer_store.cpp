#include "layers/store/layer_store.h"

#include "base/text.h"
#include "json/json.h"
#include "layers/digest.h"
#include "layers/store/blob_reader.h"
#include "layers/store/keys.h"

namespace dsec::layers {
namespace {

using IfPresent = ObjectStore::IfPresent;

}  // namespace

Result<> LayerStore::publish(const LayerManifest& manifest, ObjectStore::Draft& metadata,
                             ObjectStore::Draft& data, IfPresent if_present) {
  if (manifest.data.size > 0) DSEC_TRY(data.publish(object_key(manifest.data), if_present));
  DSEC_TRY(metadata.publish(object_key(manifest.metadata), if_present));
  const std::string digest = manifest.digest();
  DSEC_TRY(objects_->put(manifest_key(digest), json::dump(manifest), if_present));
  return if_present == IfPresent::replace ? objects_->remove(damage_key(digest)) : Result<>();
}

Result<std::optional<LayerManifest>> LayerStore::find(const std::string& digest) {
  DSEC_ASSIGN(const auto text, objects_->get(manifest_key(digest)));
  if (!text) return std::nullopt;
  DSEC_ASSIGN(LayerManifest manifest, parse_manifest(*text, digest));
  return manifest;
}

Result<> LayerStore::check(const LayerManifest& manifest) {
  DSEC_ASSIGN(const auto report, objects_->size_of(damage_key(manifest.digest())));
  if (report) return damaged("a node could not read it");
  for (const Blob* blob : {&manifest.metadata, &manifest.data}) {
    if (blob->size == 0) continue;
    DSEC_ASSIGN(const std::optional<uint64_t> size, objects_->size_of(object_key(*blob)));
    if (size != static_cast<uint64_t>(blob->stored_size())) {
      return damaged(object_key(*blob) + " is missing or cut short");
    }
  }
  return {};
}

Result<LayerBytes> LayerStore::open(const std::string& digest) {
  auto noted = [objects = objects_, digest](Result<> outcome) -> Result<> {
    if (outcome) return outcome;
    if (is_damage(outcome.error())) {
      best_effort(objects->put(damage_key(digest), outcome.error().message, IfPresent::keep));
    }
    return with_context(std::move(outcome.error()), "layer " + digest);
  };
  DSEC_ASSIGN(std::optional<LayerManifest> manifest, find(digest));
  if (!manifest) return damaged(concat("the manifest of layer ", digest, " is missing"));
  LayerBytes bytes = {.metadata = std::string(manifest->metadata.size, '\0'),
                      .data_size = static_cast<uint64_t>(manifest->data.size)};
  DSEC_TRY(noted(BlobReader(*objects_, manifest->metadata).read(0, bytes.metadata)));
  bytes.read_data = [noted, data = std::make_shared<BlobReader>(*objects_, manifest->data)](
                        uint64_t offset, std::span<char> buffer) {
    return noted(data->read(offset, buffer));
  };
  return bytes;
}

Result<std::optional<IndexEntry>> LayerStore::look_up(const std::string& tar_digest) {
  DSEC_ASSIGN(const auto text, objects_->get(index_key(tar_digest)));
  if (!text) return std::nullopt;
  auto entry = json::parse<IndexEntry>(*text, json::Unknown::ignore);
  if (!entry || entry->format != layer_format || !is_digest(entry->layer)) return std::nullopt;
  return std::move(*entry);
}

Result<> LayerStore::index(const std::string& tar_digest, const IndexEntry& entry) {
  const std::string key = index_key(tar_digest);
  const std::string text = json::dump(entry);
  DSEC_ASSIGN(const auto present, objects_->get(key));
  if (present == text) return {};
  return objects_->put(key, text, present ? IfPresent::replace : IfPresent::keep);
}

}  // namespace dsec::layers
