#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "layers/source/source.h"
#include "model/image.h"

namespace dsec::layers {

// Imports one image at a time for whoever schedules them. Blocking, and safe from any thread.
class Importer {
 public:
  struct Imported {
    ImageInfo info;
    int64_t download_size = 0;  // of the layers that the store did not have
    int64_t stored_size = 0;
  };

  virtual ~Importer() = default;

  // The full name that the request would give its image, or why it is not valid. Immediate.
  virtual Result<std::string> name_for(const ImportRequest& request) = 0;
  virtual Result<std::optional<ImageInfo>> find(const std::string& project,
                                                const std::string& name) = 0;
  // Leaves no copy in this node's cache.
  virtual Result<Imported> import(const std::string& project, const ImportRequest& request,
                                  const std::stop_token& stop) = 0;

  // These two are for estimates.
  virtual Result<ImageSource> open(const std::string& source, const std::stop_token& stop) = 0;
  virtual Result<bool> store_has(const LayerSource& layer) = 0;
};

}  // namespace dsec::layers
