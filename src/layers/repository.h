#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

#include "async/worker_pool.h"
#include "layers/source/source.h"
#include "layers/store/layer_cache.h"
#include "layers/store/layer_store.h"
#include "model/image.h"

namespace dsec::layers {

struct ImportedLayer {
  LayerInfo info;
  bool opaque_root = false;
  bool shared = false;  // the store already had it
  LocalCopy copy;
};

// Moves layers from their sources into the store and the cache, and from the store into the cache.
// Blocking, and safe from any thread.
class Repository {
 public:
  // Work under way fails soon after `stop` is requested.
  Repository(std::unique_ptr<ObjectStore> objects, LayerCache& cache, std::stop_token stop);

  // Reads the source only if the store has no sound layer for its digests.
  Result<ImportedLayer> import(const LayerSource& source, const OnRead& on_read);

  // Copies the layer from the store unless it is here.
  Result<LocalCopy> fetch(const std::string& digest);

 private:
  struct Converted;
  struct Lookup {
    std::optional<ImportedLayer> layer;
    bool damaged = false;
  };

  Result<Lookup> find_by_index(const LayerSource& source);
  Result<Lookup> find(const std::string& digest, const std::string& diff_id);
  Result<Converted> convert(const LayerSource& source, const OnRead& on_read);
  Result<ImportedLayer> publish(Converted& converted);
  Result<LocalCopy> copy_from_store(const LayerManifest& manifest, const std::string& digest);

  // Waits until no other thread works on `subject`, so that a burst does the work once.
  class Turn {
   public:
    Turn(Repository& repository, std::string subject);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Repository* repository_;
    std::string subject_;
  };

  LayerStore store_;
  LayerCache* cache_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::set<std::string> busy_;
  WorkerPool compressors_;
};

}  // namespace dsec::layers
