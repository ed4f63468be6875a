#pragma once

#include <string>

#include "base/result.h"

namespace dsec::cli {

struct ImageExportOptions {
  std::string name;
  std::string file;
};

// A file appears whole or not at all.
Result<int> run_image_export(const ImageExportOptions& options);

}  // namespace dsec::cli
