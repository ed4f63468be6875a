#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

// The part of the EROFS disk format that layers use. Linux 5.16 and later read all of it.
namespace dsec::layers::erofs {

static_assert(std::endian::native == std::endian::little, "structures are written as they lie");

inline constexpr unsigned block_bits = 12;
inline constexpr uint64_t block_size = uint64_t{1} << block_bits;

// An inode's number, its "nid", is its offset in these units.
inline constexpr uint64_t inode_slot_size = 32;

// The address of a chunk that is a hole.
inline constexpr uint32_t no_block = UINT32_MAX;

struct SuperBlock {
  static constexpr uint64_t offset = 1024;
  static constexpr uint32_t compatible_mtime = 0x2;
  static constexpr uint32_t incompatible_chunked_files = 0x4;
  static constexpr uint32_t incompatible_device_table = 0x8;

  uint32_t magic = 0xE0F5E1E2;
  uint32_t checksum = 0;
  uint32_t compatible_features = compatible_mtime;
  uint8_t block_size_bits = block_bits;
  uint8_t extra_slots = 0;
  uint16_t root_nid = 0;
  uint64_t inode_count = 0;
  uint64_t build_time = 0;
  uint32_t build_time_nanoseconds = 0;
  uint32_t block_count = 0;
  uint32_t first_inode_block = 0;
  uint32_t shared_xattr_block = 0;
  std::array<char, 16> uuid{};
  std::array<char, 16> volume_name{};
  uint32_t incompatible_features = incompatible_chunked_files;
  uint16_t compression_algorithms = 0;
  uint16_t extra_device_count = 0;
  uint16_t device_table_slot = 0;
  std::array<char, 38> reserved{};
};
static_assert(sizeof(SuperBlock) == 128);

struct DeviceSlot {
  static constexpr uint64_t offset = SuperBlock::offset + sizeof(SuperBlock);

  std::array<char, 64> tag{};
  uint32_t block_count = 0;
  uint32_t first_block_if_joined = 0;  // when all devices are given as one
  std::array<char, 56> reserved{};
};
static_assert(sizeof(DeviceSlot) == 128);

enum class DataLayout : uint8_t { blocks = 0, blocks_and_inline_tail = 2, chunks = 4 };

// The only form of inode with 32-bit ids and a time of its own.
struct ExtendedInode {
  static constexpr uint16_t format_of(DataLayout layout) {
    return static_cast<uint16_t>(static_cast<unsigned>(layout) << 1 | 1);
  }
  static constexpr uint32_t chunks_have_indexes = 0x20;

  uint16_t format = 0;
  uint16_t xattr_words = 0;
  uint16_t mode = 0;
  uint16_t reserved = 0;
  uint64_t size = 0;
  uint32_t location = 0;  // the first block, the chunk format or the device number
  uint32_t serial = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint64_t mtime = 0;
  uint32_t mtime_nanoseconds = 0;
  uint32_t link_count = 0;
  std::array<char, 16> reserved_tail{};
};
static_assert(sizeof(ExtendedInode) == 64);

inline constexpr size_t xattr_header_size = 12;

// Followed by the name without its prefix, the value, and padding to 4 bytes.
struct XattrEntry {
  uint8_t name_size = 0;
  uint8_t prefix_index = 0;
  uint16_t value_size = 0;
};

struct ChunkIndex {
  uint16_t reserved = 0;
  uint16_t device = 0;
  uint32_t block = no_block;
};

struct [[gnu::packed]] DirectoryEntry {
  uint64_t nid = 0;
  uint16_t name_offset = 0;
  uint8_t file_type = 0;
  uint8_t reserved = 0;
};
static_assert(sizeof(DirectoryEntry) == 12);

template <class Structure>
std::string_view bytes_of(const Structure& structure) {
  return {reinterpret_cast<const char*>(&structure), sizeof structure};
}

// What `bytes` lacks is read as zeros.
template <class Structure>
Structure structure_in(std::string_view bytes) {
  std::array<char, sizeof(Structure)> copy{};
  bytes.copy(copy.data(), copy.size());
  return std::bit_cast<Structure>(copy);
}

constexpr uint64_t units_for(uint64_t size, uint64_t unit) { return (size + unit - 1) / unit; }
constexpr uint64_t round_up(uint64_t size, uint64_t unit) { return units_for(size, unit) * unit; }

}  // namespace dsec::layers::erofs
