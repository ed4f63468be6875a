#include "layers/repository.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "layers/erofs/metadata.h"
#include "layers/source/read_layer.h"
#include "layers/store/blob_writer.h"

namespace dsec::layers {
namespace {

// One thread reads each source, and cannot feed more than this many.
constexpr unsigned most_compressors = 8;

ImportedLayer describe(const LayerManifest& manifest, const std::string& diff_id, LocalCopy copy) {
  return {.info = {.digest = copy->digest,
                   .diff_id = diff_id,
                   .size = manifest.metadata.size + manifest.data.size,
                   .stored_size = manifest.metadata.stored_size() + manifest.data.stored_size()},
          .opaque_root = manifest.opaque_root,
          .copy = std::move(copy)};
}

}  // namespace

// A layer that is whole, but that no one else can see yet.
struct Repository::Converted {
  LayerManifest manifest;
  std::string diff_id;
  std::unique_ptr<LayerCache::Draft> local;
  std::unique_ptr<ObjectStore::Draft> stored_metadata;
  std::unique_ptr<ObjectStore::Draft> stored_data;
};

Repository::Repository(std::unique_ptr<ObjectStore> objects, LayerCache& cache,
                       std::stop_token stop)
    : store_(std::move(objects)),
      cache_(&cache),
      stop_(std::move(stop)),
      compressors_(std::clamp(std::thread::hardware_concurrency(), 1U, most_compressors)) {}

Result<ImportedLayer> Repository::import(const LayerSource& source, const OnRead& on_read) {
  std::optional<Turn> turn;
  if (!source.diff_id.empty()) turn.emplace(*this, "tar " + source.diff_id);
  DSEC_ASSIGN(Lookup known, find_by_index(source));
  if (known.layer) return std::move(*known.layer);

  DSEC_ASSIGN(Converted converted, convert(source, on_read));
  DSEC_ASSIGN(ImportedLayer layer, publish(converted));
  // Only digests that were checked against the bytes get here, so no image can poison the index.
  const IndexEntry entry = {.layer = layer.info.digest, .diff_id = converted.diff_id};
  for (const std::string& digest : {converted.diff_id, source.stored_digest}) {
    if (!digest.empty()) DSEC_TRY(store_.index(digest, entry));
  }
  return layer;
}

Result<LocalCopy> Repository::fetch(const std::string& digest) {
  if (LocalCopy copy = cache_->find(digest)) return copy;
  DSEC_ASSIGN(const std::optional<LayerManifest> manifest, store_.find(digest));
  if (!manifest) return damaged("its manifest is missing");
  return copy_from_store(*manifest, digest);
}

Result<Repository::Lookup> Repository::find_by_index(const LayerSource& source) {
  for (const std::string& digest : {source.diff_id, source.stored_digest}) {
    if (digest.empty()) continue;
    DSEC_ASSIGN(const std::optional<IndexEntry> entry, store_.look_up(digest));
    if (entry && entry->diff_id == source.diff_id) return find(entry->layer, entry->diff_id);
  }
  return Lookup{};
}

Result<Repository::Lookup> Repository::find(const std::string& digest, const std::string& diff_id) {
  auto unusable = [&](const Error& error) -> Result<Lookup> {
    if (!is_damage(error)) return Failure(error);
    log_warning(concat("layer ", digest, ": ", error.message));
    return Lookup{.damaged = true};
  };
  const auto found = store_.find(digest);
  if (!found) return unusable(found.error());
  const std::optional<LayerManifest>& manifest = *found;
  if (!manifest) return Lookup{};
  const auto copy = copy_from_store(*manifest, digest);
  if (!copy) return unusable(copy.error());
  ImportedLayer layer = describe(*manifest, diff_id, *copy);
  layer.shared = true;
  return Lookup{.layer = std::move(layer)};
}

Result<Repository::Converted> Repository::convert(const LayerSource& source,
                                                  const OnRead& on_read) {
  Converted out;
  DSEC_ASSIGN(out.local, cache_->draft());
  DSEC_ASSIGN(out.stored_metadata, store_.draft());
  DSEC_ASSIGN(out.stored_data, store_.draft());

  erofs::Tree tree;
  BlobWriter data(out.local->data(), *out.stored_data, compressors_, stop_);
  if (source.directory.empty()) {
    DSEC_ASSIGN(out.diff_id, read_tar_layer(source, tree, data, on_read));
  } else {
    DSEC_TRY(read_directory_layer(source.directory, tree, data, on_read));
  }
  DSEC_ASSIGN(out.manifest.data, data.finish());

  const erofs::Inode& root = tree.finish();
  out.manifest.opaque_root = root.opaque;
  BlobWriter metadata(out.local->metadata(), *out.stored_metadata, compressors_, stop_);
  DSEC_TRY(metadata.append(erofs::encode_metadata(root, data.size(), out.manifest.data.digest())));
  DSEC_ASSIGN(out.manifest.metadata, metadata.finish());
  return out;
}

Result<ImportedLayer> Repository::publish(Converted& converted) {
  const std::string digest = converted.manifest.digest();
  DSEC_ASSIGN(Lookup known, find(digest, converted.diff_id));
  if (known.layer) return std::move(*known.layer);
  using enum ObjectStore::IfPresent;
  DSEC_TRY(store_.publish(converted.manifest, *converted.stored_metadata, *converted.stored_data,
                          known.damaged ? replace : keep));
  DSEC_ASSIGN(LocalCopy copy, cache_->keep(*converted.local, digest));
  return describe(converted.manifest, converted.diff_id, std::move(copy));
}

Result<LocalCopy> Repository::copy_from_store(const LayerManifest& manifest,
                                              const std::string& digest) {
  const Turn turn(*this, digest);
  if (LocalCopy copy = cache_->find(digest)) return copy;
  DSEC_ASSIGN(const auto local, cache_->draft());
  DSEC_TRY(store_.copy_out(manifest.metadata, local->metadata(), stop_));
  DSEC_TRY(store_.copy_out(manifest.data, local->data(), stop_));
  return cache_->keep(*local, digest);
}

Repository::Turn::Turn(Repository& repository, std::string subject)
    : repository_(&repository), subject_(std::move(subject)) {
  std::unique_lock lock(repository.mutex_);
  repository.turn_ended_.wait(lock, [&] { return repository.busy_.insert(subject_).second; });
}

Repository::Turn::~Turn() {
  const std::lock_guard lock(repository_->mutex_);
  repository_->busy_.erase(subject_);
  repository_->turn_ended_.notify_all();
}

}  // namespace dsec::layers
