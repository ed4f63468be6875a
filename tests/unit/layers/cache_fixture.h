#pragma once

#include <gtest/gtest.h>
#include <zstd.h>

#include <filesystem>

#include "base/random.h"
#include "json/json.h"
#include "layers/cache/cache.h"
#include "layers/digest.h"
#include "layers/store/keys.h"

namespace dsec::layers {

// A store in a folder, with layers whose blobs are any bytes.
class CacheFixture : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(root);
    options.dir = root + "/cache";
    options.store = {.location = root + "/store", .writer = "test", .scratch_dir = root};
    store = open_store(options.store).value();
  }
  void TearDown() override { std::filesystem::remove_all(root); }

  LayerManifest publish(const std::string& data) {
    const LayerManifest manifest = {.metadata = put_blob(random_hex(64)), .data = put_blob(data)};
    put(manifest_key(manifest.digest()), json::dump(manifest));
    return manifest;
  }

  void put(const std::string& key, std::string_view bytes) {
    EXPECT_TRUE(store->put(key, bytes, ObjectStore::IfPresent::replace));
  }

  // Each chunk is unlike the others.
  static std::string chunks(size_t count) {
    std::string bytes;
    while (count-- > 0) bytes += random_hex(32) + std::string(chunk_size - 32, 'x');
    return bytes;
  }

  const std::string root = "/var/tmp/dsec-cache-test-" + random_hex(12);
  CacheOptions options;
  std::shared_ptr<ObjectStore> store;

 private:
  Blob put_blob(std::string_view bytes) {
    Blob blob = {.size = static_cast<int64_t>(bytes.size())};
    std::string object;
    for (size_t at = 0; at < bytes.size(); at += chunk_size) {
      const std::string_view plain = bytes.substr(at, chunk_size);
      std::string frame(ZSTD_compressBound(plain.size()), '\0');
      frame.resize(ZSTD_compress(frame.data(), frame.size(), plain.data(), plain.size(), 1));
      blob.chunks.push_back({digest_of(plain), static_cast<int64_t>(frame.size())});
      object += frame;
    }
    blob.object = digest_of(object);
    put(object_key(blob), object);
    return blob;
  }
};

}  // namespace dsec::layers
