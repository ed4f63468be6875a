#include "layers/store/layer_store.h"

#include <zstd.h>

#include "base/syscall.h"
#include "base/text.h"
#include "json/json.h"
#include "layers/abandoned.h"
#include "layers/digest.h"
#include "layers/positioned_io.h"
#include "layers/store/keys.h"

namespace dsec::layers {
namespace {

using IfPresent = ObjectStore::IfPresent;

}  // namespace

Result<> LayerStore::publish(const LayerManifest& manifest, ObjectStore::Draft& metadata,
                             ObjectStore::Draft& data, IfPresent if_present) {
  if (manifest.data.size > 0) DSEC_TRY(data.publish(object_key(manifest.data), if_present));
  DSEC_TRY(metadata.publish(object_key(manifest.metadata), if_present));
  return objects_->put(manifest_key(manifest.digest()), json::dump(manifest), if_present);
}

Result<std::optional<LayerManifest>> LayerStore::find(const std::string& digest) {
  DSEC_ASSIGN(const auto text, objects_->get(manifest_key(digest)));
  if (!text) return std::nullopt;
  DSEC_ASSIGN(LayerManifest manifest, parse_manifest(*text, digest));
  return manifest;
}

Result<> LayerStore::copy_out(const Blob& blob, int fd, const std::stop_token& stop) {
  if (blob.size == 0) return {};
  const std::string key = object_key(blob);
  DSEC_ASSIGN(const auto object, objects_->open(key));
  if (!object) return damaged(key + " is missing");
  DSEC_TRY(DSEC_SYS("truncate", ftruncate(fd, blob.size)));

  std::string plain;
  uint64_t offset = 0;
  uint64_t stored_offset = 0;
  for (const Chunk& chunk : blob.chunks) {
    if (stop.stop_requested()) return abandoned();
    DSEC_ASSIGN(const std::string stored, object->read(stored_offset, chunk.stored_size));
    plain.resize(std::min(chunk_size, blob.size - offset));
    const size_t size = ZSTD_decompress(plain.data(), plain.size(), stored.data(), stored.size());
    if (size != plain.size() || digest_of(plain) != chunk.digest) {
      return damaged(concat(key, " does not match its digest at byte ", stored_offset));
    }
    DSEC_TRY(write_sparsely_at(fd, offset, plain));
    offset += plain.size();
    stored_offset += stored.size();
  }
  return {};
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
