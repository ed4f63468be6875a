// A store in which some objects never answer.

#include <future>
#include <semaphore>

#include "layers/cache/loader.h"
#include "layers/cache/server/fetcher.h"
#include "layers/cache_fixture.h"

namespace dsec::layers {
namespace {

class HangingStore final : public ObjectStore {
 public:
  explicit HangingStore(std::shared_ptr<ObjectStore> real) : real_(std::move(real)) {}

  void hang(const std::string& key) {
    const std::lock_guard lock(mutex_);
    hung_.insert(key);
  }
  void heal() {
    const std::lock_guard lock(mutex_);
    hung_.clear();
    changed_.notify_all();
  }
  // Gives how many have hung by then.
  size_t await_calls(size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, after_seconds(30), [&] { return calls_ >= count; });
    return calls_;
  }

  Result<std::unique_ptr<Object>> open(const std::string& key) override {
    pass(key);
    return real_->open(key);
  }
  Result<std::optional<std::string>> get(const std::string& key) override {
    pass(key);
    return real_->get(key);
  }
  Result<> put(const std::string& key, std::string_view bytes, IfPresent if_present) override {
    return real_->put(key, bytes, if_present);
  }
  Result<std::unique_ptr<Draft>> draft() override { return nullptr; }
  Result<std::optional<uint64_t>> size_of(const std::string& /*key*/) override { return {}; }
  Result<std::vector<Listed>> list(const std::string& /*folder*/) override { return {}; }
  Result<> remove(const std::string& /*key*/) override { return {}; }
  Result<> remove_drafts_of(const std::string& /*writer*/) override { return {}; }
  double settle_seconds() const override { return 0; }

 private:
  void pass(const std::string& key) {
    std::unique_lock lock(mutex_);
    calls_ += hung_.count(key);
    changed_.notify_all();
    changed_.wait(lock, [&] { return !hung_.contains(key); });
  }

  std::shared_ptr<ObjectStore> real_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<std::string> hung_;
  size_t calls_ = 0;
};

class Hangs : public CacheFixture {
 protected:
  void SetUp() override {
    CacheFixture::SetUp();
    ASSERT_TRUE(prepare_cache_dir(options.dir));
    hanging = std::make_shared<HangingStore>(store);
    link.set(hanging, 30);
  }

  // Closed again, unless the result is kept.
  Fetcher::Layer load(const LayerManifest& manifest) {
    const std::array layers = {manifest.digest()};
    inventory.hold(layers);
    Fetcher::Layer copy = loader.load(layers, never).value().at(0).partial;
    inventory.release(layers);
    return copy;
  }

  std::shared_ptr<HangingStore> hanging;
  StoreLink link;
  Inventory inventory{root + "/cache"};
  Loader loader{inventory, link, Loader::Extent::metadata};
};

TEST_F(Hangs, APartlyCachedLayerOpensWhileAllFetchesHang) {
  const LayerManifest cached = publish(chunks(1));
  load(cached);
  std::vector<std::string> absent(100);
  for (std::string& layer : absent) {
    layer = digest_of(random_hex(8));
    hanging->hang(manifest_key(layer));
  }
  const std::jthread waiting([&] { best_effort(loader.load(absent, never)); });
  EXPECT_EQ(hanging->await_calls(64), 64);
  const std::array layers = {cached.digest()};
  inventory.hold(layers);
  EXPECT_TRUE(loader.load(layers, Clock::now()));
  loader.close();
  hanging->heal();
}

TEST_F(Hangs, OneLayerDoesNotTakeTheThreadsOfOthers) {
  const LayerManifest hung_manifest = publish(std::string(129 * chunk_size, 'x'));
  const Fetcher::Layer hung = load(hung_manifest);
  const Fetcher::Layer sound = load(publish(chunks(1)));
  hanging->hang(object_key(hung_manifest.data));
  std::counting_semaphore<> failed(0);
  std::promise<bool> was_read;
  TroubleLog log(TroubleFile::map(root + "/trouble").value());
  Fetcher fetcher(inventory, link, log);

  link.set(hanging, 0.2);
  for (size_t chunk = 0; chunk <= 128; chunk += 2) {
    fetcher.demand(hung, {&chunk, 1}, [&](size_t, const std::string*) { failed.release(); });
  }
  for (int count = 0; count < 65; ++count) failed.acquire();
  link.set(hanging, 30);
  fetcher.demand(sound, std::array<size_t, 1>{0},
                 [&](size_t, const std::string* bytes) { was_read.set_value(bytes != nullptr); });
  EXPECT_TRUE(was_read.get_future().get());
  EXPECT_LT(hanging->await_calls(0), 64 + 16);
  hanging->heal();
}

}  // namespace
}  // namespace dsec::layers
