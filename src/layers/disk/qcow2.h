#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/units.h"

// The header and the tables of QEMU's format for disks.
namespace dsec::layers::qcow2 {

inline constexpr std::string_view magic = "QFI\xfb";
inline constexpr size_t header_size = 112;
inline constexpr uint64_t largest_disk = 2048 * GiB;

// Of the files that we write.
inline constexpr uint64_t cluster_size = 64 * KiB;

struct Header {
  uint64_t disk_size = 0;
  unsigned cluster_bits = 0;
  uint64_t l1_offset = 0;
  uint64_t l1_entries = 0;
  bool has_subclusters = false;
  bool uses_zstd = false;
};

// Refuses a file that names another, since QEMU would open that too.
Result<Header> parse_header(std::string_view start);

// All of a file but the contents of its `clusters`, which follow in this order. Each is a number on
// the disk, and they rise. With none, the file is whole.
std::string tables_for(uint64_t disk_size, std::span<const uint64_t> clusters);

// Big-endian, of at most 8 bytes.
uint64_t number_in(std::string_view bytes);

}  // namespace dsec::layers::qcow2
