#include "layers/abandoned.h"
#include "layers/cache/cache.h"
#include "layers/cache/loader.h"

namespace dsec::layers {
namespace {

// Holds may outlive the cache, so they refer to this weakly.
struct Core {
  explicit Core(const std::string& dir) : inventory(dir) {}

  StoreLink link;
  Inventory inventory;
  Loader loader{inventory, link, Loader::Extent::everything};
};

class Hold {
 public:
  Hold(const std::shared_ptr<Core>& core, std::span<const std::string> layers)
      : core_(core), layers_(layers.begin(), layers.end()) {
    core->inventory.hold(layers_);
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() {
    if (const auto core = core_.lock()) core->inventory.release(layers_);
  }

 private:
  std::weak_ptr<Core> core_;
  std::vector<std::string> layers_;
};

LocalLayer layer_in(const Copy& copy) {
  return {copy.digest, copy.folder.metadata(), copy.has_data ? copy.folder.data() : ""};
}

class LocalCache final : public Cache {
 public:
  explicit LocalCache(std::shared_ptr<Core> core) : core_(std::move(core)) {}

  Result<std::vector<LocalCopy>> hold(const std::string& /*image*/,
                                      std::span<const std::string> layers,
                                      Deadline deadline) override {
    const Hold meanwhile(core_, layers);
    DSEC_ASSIGN(const std::vector<Copy> copies, core_->loader.load(layers, deadline));
    std::vector<LocalCopy> held;
    for (const Copy& copy : copies) held.push_back(track(layer_in(copy)));
    return held;
  }

  std::vector<LocalCopy> hold_again(std::span<const std::string> layers) override {
    const Hold meanwhile(core_, layers);
    std::vector<LocalCopy> held;
    for (const std::string& digest : layers) {
      const std::optional<Copy> copy = core_->inventory.find(digest);
      held.push_back(track(copy && copy->whole ? layer_in(*copy) : absent_layer(digest)));
    }
    return held;
  }

  Result<std::unique_ptr<Draft>> draft() override {
    return FolderDraft::make(core_->inventory.dir(), FolderDraft::Owner::import);
  }

  Result<> keep(Draft& draft, const LayerManifest& manifest) override {
    return core_->inventory.add_whole(dynamic_cast<FolderDraft&>(draft).folder(),
                                      manifest.digest());
  }

  Result<std::vector<std::string>> list() override { return core_->inventory.list(); }

  Result<> forget(std::span<const std::string> layers) override {
    core_->inventory.forget(layers);
    return {};
  }

  Result<Fd> scratch_file() override { return make_scratch_file(core_->inventory.dir()); }

  // Whole layers need neither the store nor another process.
  ReadTrouble trouble(std::span<const LocalCopy> /*layers*/, double /*from*/,
                      double /*to*/) override {
    return {};
  }
  bool is_lost(std::span<const LocalCopy> /*layers*/, double /*mounted_at*/) override {
    return false;
  }

  void close() override {
    core_->loader.close();
    core_->inventory.tend();
  }

 private:
  LocalCopy track(LocalLayer layer) const {
    struct Owner {
      Owner(const std::shared_ptr<Core>& core, LocalLayer held)
          : layer(std::move(held)), hold(core, {&layer.digest, 1}) {}
      LocalLayer layer;
      Hold hold;
    };
    const auto owner = std::make_shared<const Owner>(core_, std::move(layer));
    return {owner, &owner->layer};
  }

  LocalLayer absent_layer(const std::string& digest) const {
    auto fetch = [weak = std::weak_ptr(core_), digest]() -> Result<MountSource> {
      const std::shared_ptr<Core> core = weak.lock();
      if (!core) return abandoned();
      DSEC_ASSIGN(const std::vector<Copy> copies, core->loader.load({&digest, 1}, never));
      return source_of(layer_in(copies.front()));
    };
    return {.digest = digest, .locate = fetch};
  }

  std::shared_ptr<Core> core_;
};

}  // namespace

Result<std::unique_ptr<Cache>> open_local_cache(const CacheOptions& options) {
  DSEC_TRY(prepare_cache_dir(options.dir));
  StoreOptions reader = options.store;
  reader.writer.clear();
  reader.must_exist = true;
  DSEC_ASSIGN(std::shared_ptr<ObjectStore> store, open_store(reader));
  auto core = std::make_shared<Core>(options.dir);
  core->link.set(std::move(store), options.store_timeout);
  DSEC_TRY(core->inventory.recover());
  core->inventory.set_limit(options.limit_bytes);
  return std::make_unique<LocalCache>(std::move(core));
}

}  // namespace dsec::layers
