#include "layers/cache/stored_layer.h"

#include <zstd.h>

#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "layers/digest.h"
#include "layers/store/keys.h"

namespace dsec::layers {
namespace {

bool unpack(std::string_view stored, const Chunk& chunk, std::string& plain) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  const size_t size =
      ZSTD_decompressDCtx(context.get(), plain.data(), plain.size(), stored.data(), stored.size());
  return size == plain.size() && digest_of(plain) == chunk.digest;
}

}  // namespace

Result<LayerManifest> fetch_manifest(ObjectStore& store, const std::string& digest) {
  DSEC_ASSIGN(const auto text, store.get(manifest_key(digest)));
  if (!text) return damaged(manifest_key(digest) + " is missing");
  return parse_manifest(*text, digest);
}

void report_damage(ObjectStore& store, const std::string& digest, const Error& error) {
  const Result<> marked =
      store.put(damage_key(digest), error.message + "\n", ObjectStore::IfPresent::keep);
  if (!marked) log_warning(concat("cannot mark ", digest, " as damaged: ", marked.error().message));
}

Failure unreadable(const std::string& digest, const Error& error) {
  Failure failure =
      platform_fault(concat("cannot read layer ", digest, ": ", error.message,
                            is_damage(error) ? "; importing the image again mends it" : ""));
  failure.error().system_errno = error.system_errno;
  return failure;
}

StoredLayer::StoredLayer(const StoreLink& link, std::string digest, LayerManifest manifest)
    : link_(link),
      digest_(std::move(digest)),
      manifest_(std::make_shared<const LayerManifest>(std::move(manifest))),
      latest_(manifest_) {}

std::vector<Result<std::string>> StoredLayer::fetch(Part part, size_t first, size_t count) {
  auto all_fail = [&](const Error& error) {
    distrust(part, error);
    return std::vector<Result<std::string>>(count, Failure(error));
  };
  const auto opened = open(part);
  if (!opened) return all_fail(opened.error());
  const std::vector<uint64_t>& offsets = (*opened)->offsets;
  const uint64_t start = offsets.at(first);
  const auto stored = (*opened)->object->read(start, offsets.at(first + count) - start);
  if (!stored) return all_fail(stored.error());
  if (stored->empty()) return all_fail(damaged((*opened)->key + " is missing or short").error());

  const Blob& blob = blob_of(*manifest_, part);
  std::vector<Result<std::string>> chunks;
  for (size_t index = first; index < first + count; ++index) {
    const std::string_view frame = std::string_view(*stored).substr(
        std::min(offsets[index] - start, stored->size()), offsets[index + 1] - offsets[index]);
    std::string plain(chunk_length(blob, index), '\0');
    if (unpack(frame, blob.chunks[index], plain)) {
      chunks.emplace_back(std::move(plain));
      continue;
    }
    chunks.emplace_back(
        damaged(concat((*opened)->key, " does not match its digest at byte ", offsets[index])));
    distrust(part, chunks.back().error());
  }
  return chunks;
}

// No lock is held over a call to the store, which can hang.
Result<std::shared_ptr<const StoredLayer::Opened>> StoredLayer::open(Part part) {
  auto opened = std::make_shared<Opened>();
  opened->store = link_.store();
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Opened>& known = opened_.at(std::to_underlying(part));
  if (known && known->store == opened->store) return known;
  std::shared_ptr<const LayerManifest> manifest = latest_;
  const bool maybe_mended = std::exchange(maybe_mended_, false);
  lock.unlock();

  if (maybe_mended) {
    // Another compressor gives the same layer other objects.
    if (auto fresh = fetch_manifest(*opened->store, digest_)) {
      manifest = std::make_shared<const LayerManifest>(std::move(*fresh));
    }
  }
  const Blob& blob = blob_of(*manifest, part);
  opened->key = object_key(blob);
  DSEC_ASSIGN(opened->object, opened->store->open(opened->key));
  if (!opened->object) return damaged(opened->key + " is missing");
  opened->offsets = {0};
  for (const Chunk& chunk : blob.chunks) {
    opened->offsets.push_back(opened->offsets.back() + chunk.stored_size);
  }
  lock.lock();
  latest_ = manifest;
  known = opened;
  return known;
}

void StoredLayer::distrust(Part part, const Error& error) {
  std::shared_ptr<const Opened> closing;  // after the lock is released
  const std::lock_guard lock(mutex_);
  closing.swap(opened_.at(std::to_underlying(part)));
  maybe_mended_ = maybe_mended_ || is_damage(error);
}

}  // namespace dsec::layers
