#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

#include "layers/cache/cache.h"
#include "layers/gc/claims.h"
#include "layers/source/source.h"
#include "layers/store/layer_store.h"
#include "model/image.h"

namespace dsec {
class WorkerPool;
}

namespace dsec::layers {

// The making of one image. Until it is dropped, gc leaves alone the layers that it has come by.
struct Work {
  std::stop_token stop;  // it fails soon after
  bool keep_local = true;
  std::vector<Claim> claims;
  std::set<std::string> claimed;
};

struct AddedLayer {
  LayerInfo info;
  bool opaque_root = false;
  bool shared = false;  // the store already had it
};

// Puts layers in the store, and a copy of each in the cache. Blocking, and safe from any thread.
class Repository {
 public:
  Repository(LayerStore& store, Cache& cache, Claims& claims);
  ~Repository();

  // One claim for all of these that the store has, in place of one for each.
  Result<> claim_known(std::span<const LayerSource> sources, Work& work);
  Result<bool> has(const LayerSource& source);

  // Reads the source only if the store has no sound layer for its digests. `path` may be empty.
  Result<AddedLayer> import(const LayerSource& source, const std::string& path,
                            const OnRead& on_read, Work& work);
  Result<AddedLayer> add(const LayerContents& contents, Work& work);
  // One layer in place of these, lowest first.
  Result<AddedLayer> merge(std::span<const std::string> layers, Work& work);

  // Fails unless the store still has them all.
  Result<> retain(const std::vector<std::string>& layers, Work& work);

 private:
  struct Converted;
  struct Lookup {
    std::optional<AddedLayer> layer;
    bool damaged = false;
  };

  Result<> claim(std::vector<std::string> digests, Work& work);
  Result<std::optional<IndexEntry>> look_up(const LayerSource& source);
  Result<Lookup> find(const std::string& digest, Work& work);
  Result<Converted> convert(const LayerContents& contents, const Work& work);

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

  LayerStore* store_;
  Cache* cache_;
  Claims* claims_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::set<std::string> busy_;
  std::unique_ptr<WorkerPool> compressors_;
};

}  // namespace dsec::layers
