#pragma once

#include <optional>
#include <string>

// Just enough of tar for the few entries that this door makes or reads itself.
namespace dsec::api::docker {

inline constexpr size_t tar_block_size = 512;

// A header and the padded content. The name must fit the header's 100 bytes.
std::string small_tar_entry(std::string_view name, std::string_view content, char type = '0');
inline std::string tar_end() { return std::string(2 * tar_block_size, '\0'); }

inline uint64_t in_whole_blocks(uint64_t size) {
  return (size + tar_block_size - 1) / tar_block_size * tar_block_size;
}

struct TarHead {
  std::string name;  // empty for a block of the end
  uint64_t size = 0;
  char type = 0;

  static TarHead of(std::string_view block);
};

}  // namespace dsec::api::docker
