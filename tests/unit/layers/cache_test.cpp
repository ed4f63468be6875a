#include <gmock/gmock.h>

#include "base/file.h"
#include "base/text.h"
#include "layers/cache_fixture.h"

namespace dsec::layers {
namespace {

using testing::HasSubstr;
using testing::UnorderedElementsAre;

class LocalCache : public CacheFixture {
 protected:
  void open() {
    if (cache) cache->close();
    cache.reset();
    cache = open_local_cache(options).value();
  }
  void TearDown() override {
    cache.reset();
    CacheFixture::TearDown();
  }

  Result<LocalCopy> hold(const std::string& layer) {
    DSEC_ASSIGN(const auto held, cache->hold("", {&layer, 1}, never));
    return held.at(0);
  }

  static std::string data_of(const LocalCopy& layer) {
    return read_file(AT_FDCWD, source_of(*layer).value().data_path).value();
  }

  std::unique_ptr<Cache> cache;
};

TEST_F(LocalCache, TakesOverTheSealedFoldersOfThePreviousRelease) {
  const std::string layer = digest_of("not in the store");
  const std::string folder = concat(options.dir, "/", random_hex(24));
  std::filesystem::create_directories(folder);
  ASSERT_TRUE(write_file(AT_FDCWD, folder + "/metadata", "meta"));
  ASSERT_TRUE(write_file(AT_FDCWD, folder + "/data", "bytes"));
  ASSERT_TRUE(write_file(
      AT_FDCWD, folder + "/seal.json",
      concat(R"({"format":1,"layer":")", layer, R"(","metadata_size":4,"data_size":5})")));
  open();
  EXPECT_EQ(data_of(hold(layer).value()), "bytes");
}

TEST_F(LocalCache, EvictsTheLeastRecentlyUsedButNoneThatIsHeld) {
  options.limit_bytes = 14 * chunk_size;
  open();
  std::vector<std::string> layers;
  for (int count = 0; count < 4; ++count) layers.push_back(publish(chunks(4)).digest());
  const LocalCopy oldest = hold(layers[0]).value();
  for (const int index : {1, 2, 1, 3}) ASSERT_TRUE(hold(layers[index]));
  EXPECT_THAT(cache->list().value(), UnorderedElementsAre(layers[0], layers[1], layers[3]));
}

TEST_F(LocalCache, EvictsSomeMoreLayersThanItMust) {
  options.limit_bytes = 40 * chunk_size;  // and so a slack of 2.5 chunks
  open();
  std::vector<std::string> layers;
  for (const int size : {1, 1, 1, 1, 35, 1}) {
    layers.push_back(publish(chunks(size)).digest());
    ASSERT_TRUE(hold(layers.back()));
  }
  EXPECT_THAT(cache->list().value(),
              UnorderedElementsAre(layers[2], layers[3], layers[4], layers[5]));
}

TEST_F(LocalCache, PastTheDeadlineOnlyWhatIsHereIsGiven) {
  open();
  const std::string layer = publish(chunks(1)).digest();
  EXPECT_EQ(cache->hold("", {&layer, 1}, Clock::now()).error().code, ErrorCode::overloaded);
  ASSERT_TRUE(hold(layer));
  EXPECT_TRUE(cache->hold("", {&layer, 1}, Clock::now()));
}

TEST_F(LocalCache, ForgetsAHeldLayerOnceItIsReleased) {
  open();
  const std::string data = chunks(1);
  const std::string layer = publish(data).digest();
  LocalCopy held = hold(layer).value();
  ASSERT_TRUE(cache->forget({&layer, 1}));
  EXPECT_EQ(data_of(held), data);
  held.reset();
  cache->close();
  EXPECT_TRUE(std::filesystem::is_empty(options.dir));
}

TEST_F(LocalCache, AnAdoptedLayerThatIsNotHereIsFetchedWhenItIsMounted) {
  open();
  const std::string data = chunks(2) + std::string(chunk_size, '\0');
  const std::string layer = publish(data).digest();
  EXPECT_EQ(data_of(cache->hold_again({&layer, 1}).at(0)), data);
}

TEST_F(LocalCache, DamageIsNamedAndMarkedAndLeavesNothing) {
  open();
  const LayerManifest manifest = publish(chunks(2));
  put(object_key(manifest.data), "rot");
  const Error error = hold(manifest.digest()).error();
  EXPECT_THAT(error.message, HasSubstr("importing the image again mends it"));
  EXPECT_TRUE(store->get(damage_key(manifest.digest())).value());
  EXPECT_TRUE(std::filesystem::is_empty(options.dir));
}

}  // namespace
}  // namespace dsec::layers
