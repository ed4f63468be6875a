#include <gmock/gmock.h>

#include "backends/container/file_copier.h"
#include "backends/vm/full/disk_chain.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "http/scratch_dir.h"
#include "layers/digest.h"
#include "layers/disk/qcow2.h"
#include "layers/erofs/file_writer.h"
#include "layers/erofs/format.h"
#include "layers/erofs/metadata.h"
#include "memory_cap.h"

namespace dsec::backends {
namespace {

class DataInMemory final : public layers::erofs::DataSink {
 public:
  Result<> append(std::string_view more) override {
    bytes += more;
    return {};
  }
  uint64_t size() const override { return bytes.size(); }

  std::string bytes;
};

// Stands for data that has all but filled a layer.
class NearlyFullData final : public layers::erofs::DataSink {
 public:
  Result<> append(std::string_view more) override {
    size_ += more.size();
    return {};
  }
  uint64_t size() const override { return size_; }

 private:
  uint64_t size_ = (16'384 * GiB) - (3 * layers::erofs::block_size);
};

TEST(FileWriter, RefusesTheBlockThatHasNoAddress) {
  const test::MemoryCap cap(8);
  NearlyFullData data;
  auto add_file = [&](uint64_t size) -> Result<> {
    layers::erofs::Tree tree;
    DSEC_ASSIGN(layers::erofs::Inode* const inode, tree.add("f", {.mode = S_IFREG, .size = size}));
    layers::erofs::FileWriter file(*inode, data);
    DSEC_TRY(file.write(0, "x"));
    return file.finish();
  };
  EXPECT_THAT(add_file(4096 * GiB).error().message, testing::HasSubstr("over 16 TiB"));
  EXPECT_TRUE(add_file(1));
  EXPECT_EQ(add_file(1).error().code, ErrorCode::invalid_request);
}

class DiskChainTest : public testing::Test {
 protected:
  // With an empty disk in that folder.
  layers::LocalCopy layer_with(const std::string& folder) const {
    const std::string disk = layers::qcow2::tables_for(MiB, {});
    layers::erofs::Tree tree;
    DataInMemory data;
    auto* const inode =
        tree.add(folder + "/disk.qcow2", {.mode = S_IFREG | 0644, .size = disk.size()}).value();
    layers::erofs::FileWriter writer(*inode, data);
    EXPECT_TRUE(writer.write(0, disk));
    EXPECT_TRUE(writer.finish());
    const std::string digest = layers::digest_of(data.bytes);
    const std::string metadata = layers::erofs::encode_metadata(tree.finish(), data.size(), digest);
    const std::string path = concat(scratch.path, "/", folder);
    EXPECT_TRUE(write_file(AT_FDCWD, path + ".metadata", metadata, 0600));
    EXPECT_TRUE(write_file(AT_FDCWD, path + ".data", data.bytes, 0600));
    return layers::layer_of_files(digest, path + ".metadata", path + ".data");
  }

  test::ScratchDir scratch;
};

TEST_F(DiskChainTest, TakesOnlySoManySnapshots) {
  const test::MemoryCap cap(96);
  const layers::LocalCopy base = layer_with("disk");
  const layers::LocalCopy changes = layer_with("disk-changes");
  auto open = [&](size_t snapshots) {
    return DiskChain::open({.images = {base}, .snapshots = std::vector(snapshots, changes)});
  };
  EXPECT_TRUE(open(127).value().check_has_room());
  EXPECT_FALSE(open(128).value().check_has_room());
  for (const size_t snapshots : {129UL, 100'000UL}) {
    const Result<DiskChain> chain = open(snapshots);
    ASSERT_FALSE(chain);
    EXPECT_EQ(chain.error().code, ErrorCode::invalid_request);
    EXPECT_THAT(chain.error().message, testing::HasSubstr("at most 128 snapshots"));
  }
}

TEST(FileCopier, RefusesTheEntryThatPassesItsMemory) {
  const test::MemoryCap cap(8);
  const SnapshotJob job{};
  layers::erofs::Tree tree;
  DataInMemory data;
  FileCopier copier(job, tree, data);
  const layers::erofs::Attributes heavy = {.xattrs = {{"user.a", std::string(40 * KiB, 'v')}}};
  ASSERT_TRUE(copier.count_memory(GiB - (64 * KiB)));
  ASSERT_TRUE(copier.add(tree.root(), "fits", heavy));

  const auto refused = copier.add(tree.root(), "passes", heavy);
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().code, ErrorCode::quota_exceeded);
  EXPECT_EQ(refused.error().cause, Cause::sandbox);
  EXPECT_THAT(refused.error().message, testing::HasSubstr("pass 1 GiB"));
  EXPECT_EQ(tree.root().child("passes"), nullptr);
}

}  // namespace
}  // namespace dsec::backends
