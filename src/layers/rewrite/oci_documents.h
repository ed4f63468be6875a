#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "model/image.h"

// The JSON of an exported image. Its layers are uncompressed tars, lowest first.
namespace dsec::layers {

struct ExportedBlob {
  std::string digest;
  uint64_t size = 0;

  std::string path() const;  // in the archive
};

std::string oci_config(const ImageInfo& info, std::span<const ExportedBlob> layers);
std::string oci_manifest(const ExportedBlob& config, std::span<const ExportedBlob> layers);
std::string oci_index(const ImageInfo& info, const ExportedBlob& manifest);
std::string docker_manifest(const ImageInfo& info, const ExportedBlob& config,
                            std::span<const ExportedBlob> layers);

}  // namespace dsec::layers
