#pragma once

#include <memory>
#include <string>
#include <vector>

#include "layers/cache/cache.h"
#include "layers/import/compose.h"
#include "layers/layer_bytes.h"
#include "layers/pinned_image.h"
#include "layers/registry/options.h"
#include "meta/store.h"
#include "model/image.h"
#include "service/images.h"

namespace dsec::layers {

// A sandbox's images and what it changed in them.
struct PackJob {
  std::string name;
  std::vector<Pin> images;  // base, workspace, toolkits
  bool has_workspace = false;
  LayerContents changes;  // called once, on another thread, so it owns what it uses
};

// The images of a store, as one node sees them.
class Catalog : public Images {
 public:
  struct Options {
    std::string node;
    StoreOptions store;                    // its writer is filled in
    std::optional<double> settle_seconds;  // unset: what the store says
    int64_t merge_under = 0;               // bytes
    size_t concurrent_imports = 4;
    RegistryOptions registries;
    std::string default_registry;
    // A change of a name returns only once no node goes by what it was.
    bool waits_out_names = false;
  };

  // Works while the store is down. The cache is opened once the store's settings have passed.
  using OpenCache = std::function<Result<std::unique_ptr<Cache>>()>;
  static Result<std::unique_ptr<Catalog>> open(const Options& options, meta::Store& metadata,
                                               const OpenCache& open_cache);

  // On the create path: immediate for an image in use. Else it fetches the layers' metadata, and
  // first imports a registry's image that it does not know.
  virtual Task<Result<Pin>> pin(const Caller& caller, const std::string& name, Role role,
                                Deadline deadline) = 0;

  // For an adopted sandbox. Blocking, but needs no store. Null if an older server made the sandbox
  // and the image has lost its name since.
  virtual Pin pin_again(const std::string& project, const std::string& digest, Role role) = 0;
  // Until this is called, all that the previous server had pinned counts as in use.
  virtual void finish_adoption() = 0;

  // Fails at once for a name that `pack` would refuse.
  virtual Result<> check_name(const std::string& name) const = 0;
  virtual Task<Result<ImageInfo>> pack(const Caller& caller, const PackJob& job) = 0;

  // These two are the cache's.
  virtual ReadTrouble trouble(std::span<const LocalCopy> layers, double from, double to) = 0;
  virtual bool is_lost(std::span<const LocalCopy> layers, double mounted_at) = 0;

  // Abandons the imports under way and joins their threads.
  virtual void shut_down() = 0;
};

}  // namespace dsec::layers
