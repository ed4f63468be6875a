#pragma once

#include <sys/types.h>

#include <array>
#include <bit>
#include <cstdint>
#include <ctime>
#include <string>

// POSIX ustar and pax, with the GNU extensions in common use.
namespace dsec::guest {

inline constexpr size_t tar_block_size = 512;

enum class TarType : char {
  old_file = '\0',
  file = '0',
  hard_link = '1',
  symlink = '2',
  character_device = '3',
  block_device = '4',
  directory = '5',
  fifo = '6',
  contiguous_file = '7',
  pax_header = 'x',
  pax_global_header = 'g',
  gnu_long_name = 'L',
  gnu_long_link = 'K',
  gnu_sparse_file = 'S',
};

struct TarEntry {
  std::string name;
  TarType type = TarType::file;
  mode_t mode = 0;  // permission bits
  uint64_t size = 0;
  timespec modified = {};
  std::string link;
  uid_t uid = 0;  // these two count only in an exact tar
  gid_t gid = 0;
};

struct TarHeader {
  std::array<char, 100> name;
  std::array<char, 8> mode;
  std::array<char, 8> uid;
  std::array<char, 8> gid;
  std::array<char, 12> size;
  std::array<char, 12> mtime;
  std::array<char, 8> checksum;
  TarType type;
  std::array<char, 100> link;
  std::array<char, 8> magic;
  std::array<char, 80> owner_names_and_device;
  std::array<char, 155> prefix;
  std::array<char, 12> padding;
};
static_assert(sizeof(TarHeader) == tar_block_size);

inline constexpr std::array<char, 8> ustar_magic = {'u', 's', 't', 'a', 'r', '\0', '0', '0'};

// The standard sums unsigned bytes; some old writers summed signed ones.
template <class Byte>
int64_t checksum_of(TarHeader header) {
  header.checksum.fill(' ');
  int64_t sum = 0;
  for (const Byte byte : std::bit_cast<std::array<Byte, tar_block_size>>(header)) sum += byte;
  return sum;
}

inline size_t padding_after(uint64_t size) {
  return (tar_block_size - (size % tar_block_size)) % tar_block_size;
}

}  // namespace dsec::guest
