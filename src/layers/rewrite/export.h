#pragma once

#include <functional>
#include <string_view>

#include "base/fd.h"
#include "layers/layer_bytes.h"
#include "model/image.h"

namespace dsec::layers {

struct ExportJob {
  ImageInfo info;  // for its name, time and configuration
  size_t layer_count = 0;
  std::function<Result<LayerBytes>(size_t index)> open_layer;  // lowest first
  std::function<Result<Fd>()> make_scratch_file;
  std::function<Result<>(std::string_view bytes)> write;  // an error ends the export
};

// Writes one tar that is both an OCI layout and what `docker load` reads. Blocking.
Result<> export_image(const ExportJob& job);

}  // namespace dsec::layers
