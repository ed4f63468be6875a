#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "base/units.h"
#include "layers/local_layer.h"
#include "layers/store/manifest.h"
#include "layers/store/object_store.h"

namespace dsec::layers {

// What became of the reads of some layers during a span of time.
struct ReadTrouble {
  std::optional<std::string> failure;  // why a read ended in an I/O error
  std::optional<std::string> outage;   // why a read was slow or retried, for messages
  double stalled_seconds = 0;          // for how long any read was waiting for the store
  double span_seconds = 0;
};

// The part of the store that this node has. A layer's metadata is fetched whole, and its data when
// it is read. Safe from any thread; calls block unless they say otherwise.
class Cache {
 public:
  // Two empty files, for an import to write a layer into. Removed unless passed to keep().
  class Draft {
   public:
    virtual ~Draft() = default;

    virtual int metadata() const = 0;
    virtual int data() const = 0;
  };

  virtual ~Cache() = default;

  // Makes the layers of the image with that digest mountable, and starts to prefetch its profile.
  // Waits for the store only if metadata is not here; past the deadline it fails at once instead.
  virtual Result<std::vector<LocalCopy>> hold(const std::string& image,
                                              std::span<const std::string> layers,
                                              Deadline deadline) = 0;

  // For an adopted sandbox, which has them mounted. Neither fails nor waits for the store.
  virtual std::vector<LocalCopy> hold_again(std::span<const std::string> layers) = 0;

  virtual Result<std::unique_ptr<Draft>> draft() = 0;
  // Takes the whole copy of a layer that is in the store. It may be evicted like any other.
  virtual Result<> keep(Draft& draft, const LayerManifest& manifest) = 0;

  // The digests of the layers of which anything is here.
  virtual Result<std::vector<std::string>> list() = 0;
  // Removes these now, or those that are held once they are released.
  virtual Result<> forget(std::span<const std::string> layers) = 0;

  // An empty file with no name.
  virtual Result<Fd> scratch_file() = 0;

  // Between two Unix times, and apart from `is_lost`. Never blocks: every command asks.
  virtual ReadTrouble trouble(std::span<const LocalCopy> layers, double from, double to) = 0;
  // Whether mounts of these layers made before that Unix time can never be read again, as when the
  // process that served them was killed. Never blocks.
  virtual bool is_lost(std::span<const LocalCopy> layers, double mounted_at) = 0;

  // Fails the calls that wait for the store. Mounted layers stay readable.
  virtual void close() = 0;
};

struct CacheOptions {
  std::string dir;
  StoreOptions store;
  int64_t limit_bytes = 0;    // 0: a share of the disk
  double store_timeout = 60;  // seconds for which a read is retried

  static void fields(auto& self, auto&& visit) {
    visit("dir", self.dir);
    visit("store", self.store);
    visit("limit_bytes", self.limit_bytes);
    visit("store_timeout", self.store_timeout);
  }
};

// A cache in this process. With no layer server, `hold` fetches all of a layer's data first.
Result<std::unique_ptr<Cache>> open_local_cache(const CacheOptions& options);

}  // namespace dsec::layers
