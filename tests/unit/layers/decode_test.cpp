#include "layers/erofs/decode.h"

#include <gmock/gmock.h>

#include <random>

#include "layers/digest.h"
#include "layers/erofs/format.h"
#include "layers/erofs/metadata.h"
#include "layers/memory_layers.h"
#include "layers/rewrite/contents.h"

namespace dsec::layers::erofs {
namespace {

using testing::HasSubstr;

std::string fault_in(const LayerBytes& layer) {
  Tree tree;
  const Result<> decoded = decode_metadata(layer.metadata, layer.data_size, tree);
  if (decoded) return "none";
  EXPECT_EQ(decoded.error().code, ErrorCode::platform_fault);
  return decoded.error().message;
}

// A layer whose structures can be found and changed.
class Damage : public testing::Test {
 protected:
  static constexpr size_t a = 2;  // after "." and ".."
  static constexpr size_t b = 3;
  static constexpr size_t c = 4;

  template <class Structure>
  Structure get(size_t offset) const {
    return structure_in<Structure>(std::string_view(layer_.metadata).substr(offset));
  }
  size_t root() const { return get<SuperBlock>(SuperBlock::offset).root_nid * inode_slot_size; }
  size_t entry(size_t index) const {
    return root() + sizeof(ExtendedInode) + index * sizeof(DirectoryEntry);
  }
  size_t inode(size_t index) const {
    return get<DirectoryEntry>(entry(index)).nid * inode_slot_size;
  }

  template <class Structure>
  std::string fault_after(size_t offset, void (*change)(Structure&)) const {
    auto structure = get<Structure>(offset);
    change(structure);
    LayerBytes damaged = layer_;
    damaged.metadata.replace(offset, sizeof structure, bytes_of(structure));
    return fault_in(damaged);
  }

  const LayerBytes layer_ = layer_of(
      {file("a", noise(8192)), file("b", "b"), directory_at("c", {{"SCHILY.xattr.user.n", "v"}})});
};

TEST_F(Damage, ToTheSuperBlock) {
  EXPECT_EQ(fault_in(layer_), "none");
  EXPECT_THAT(fault_in({}), HasSubstr("past its end"));
  EXPECT_THAT(fault_after<SuperBlock>(SuperBlock::offset, [](auto& super) { super.magic = 0; }),
              HasSubstr("superblock"));
  EXPECT_THAT(fault_after<SuperBlock>(SuperBlock::offset, [](auto& super) { ++super.block_count; }),
              HasSubstr("its size"));
}

TEST_F(Damage, ToADirectory) {
  EXPECT_THAT(fault_after<DirectoryEntry>(entry(a), [](auto& it) { it.nid = uint64_t{1} << 59; }),
              HasSubstr("past its end"));
  EXPECT_THAT(fault_after<DirectoryEntry>(entry(b), [](auto& it) { it.name_offset = 5000; }),
              HasSubstr("malformed"));
  constexpr uint64_t root_nid = (DeviceSlot::offset + sizeof(DeviceSlot)) / inode_slot_size;
  EXPECT_THAT(fault_after<DirectoryEntry>(entry(c), [](auto& it) { it.nid = root_nid; }),
              HasSubstr("link to a directory"));
  const size_t name_of_c = entry(0) + get<DirectoryEntry>(entry(c)).name_offset;
  EXPECT_THAT(fault_after<char>(name_of_c, [](char& name) { name = 'b'; }), HasSubstr("order"));
  EXPECT_THAT(fault_after<char>(name_of_c - 2, [](char& name) { name = '/'; }),
              HasSubstr("not a file's name"));
  EXPECT_THAT(fault_after<XattrEntry>(inode(c) + sizeof(ExtendedInode) + xattr_header_size,
                                      [](auto& xattr) { xattr.value_size = 99; }),
              HasSubstr("xattr"));
  EXPECT_THAT(fault_after<ExtendedInode>(inode(c), [](auto& it) { it.size += block_size; }),
              HasSubstr("overlap"));
}

TEST_F(Damage, ToAFile) {
  EXPECT_THAT(fault_after<ExtendedInode>(inode(b), [](auto& it) { it.size = UINT64_MAX; }),
              HasSubstr("past its end"));
  EXPECT_THAT(fault_after<ExtendedInode>(inode(b), [](auto& it) { it.format = 3; }),
              HasSubstr("unknown format"));
  EXPECT_THAT(fault_after<ChunkIndex>(inode(a) + sizeof(ExtendedInode),
                                      [](auto& index) { index.block = 2; }),
              HasSubstr("outside the data"));
  LayerBytes shared = layer_;
  shared.metadata.replace(inode(b) + sizeof(ExtendedInode), sizeof(ChunkIndex),
                          bytes_of(ChunkIndex{.device = 1, .block = 0}));
  shared.data_size = 8192;
  EXPECT_THAT(fault_in(shared), HasSubstr("files overlap"));
}

TEST(Decode, GivesWhatWasEncoded) {
  const LayerBytes layer = layer_of(varied_members());
  Tree tree;
  ASSERT_TRUE(decode_metadata(layer.metadata, layer.data_size, tree));
  EXPECT_TRUE(encode_metadata(tree.finish(), layer.data_size, digest_of(data_of(layer))) ==
              layer.metadata);
}

TEST(Decode, RandomDamageIsRefusedOrStaysInBounds) {
  const LayerBytes whole = layer_of(varied_members());
  std::mt19937 random(1);
  int refused = 0;
  constexpr int rounds = 1500;
  for (int round = 0; round < rounds; ++round) {
    std::string metadata = whole.metadata;
    for (int count = 0; count < 3; ++count) {
      metadata[SuperBlock::offset + random() % (2 * block_size)] = static_cast<char>(random());
    }
    Tree tree;
    if (!decode_metadata(metadata, whole.data_size, tree)) {
      ++refused;
      continue;
    }
    for (const auto& [name, child] : tree.root().children) {
      for (const StoredRun& run : stored_runs(*child)) {
        ASSERT_LE(run.data_offset + run.size, whole.data_size) << "round " << round;
      }
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, rounds);
}

}  // namespace
}  // namespace dsec::layers::erofs
