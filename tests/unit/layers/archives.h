#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/fields.h"

// Test archives, written by hand so that they can be wrong in any way.
namespace dsec::layers {

struct Member {
  std::string path;
  char type = '0';
  std::string contents;
  std::string target;
  uint32_t mode = 0644;
  uint32_t device_major = 0;
  uint32_t device_minor = 0;
  StringMap pax;
};

Member file(std::string path, std::string contents = {}, StringMap pax = {});
Member directory_at(std::string path, StringMap pax = {});
Member symbolic_link(std::string path, std::string target);
Member hard_link(std::string path, std::string target);

inline constexpr size_t end_marker_size = 1024;
std::string tar_of(const std::vector<Member>& members);

std::string gzip(std::string_view bytes);
std::string zstd(std::string_view bytes);

// Bytes that do not compress, the same for the same seed.
std::string noise(size_t size, unsigned seed = 1);

// An image's configuration for these uncompressed layers. `settings` is its "config" member.
std::string config_for(const std::vector<std::string>& layers, std::string_view settings = "null");

class OciLayout {
 public:
  explicit OciLayout(std::string dir);

  // These give a descriptor's members, without the braces.
  std::string add_blob(std::string_view bytes) const;
  std::string add_image(const std::vector<std::string>& layers,
                        std::string_view settings = "null") const;

  static std::string index_of(const std::vector<std::string>& descriptors);
  void write_index(const std::vector<std::string>& descriptors) const;
  std::string path_of_blob(std::string_view bytes) const;

 private:
  std::string dir_;
};

std::string tagged(const std::string& descriptor, std::string_view tag);

}  // namespace dsec::layers
