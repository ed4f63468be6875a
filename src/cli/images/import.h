#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

struct ImageImportOptions {
  std::string source;
  std::string name;
  std::string path;
  std::optional<std::string> from_file;
  bool scrub = false;
  std::vector<std::string> keep;
  bool refresh = false;
  bool dry_run = false;
  bool detach = false;
  bool json = false;
};

Result<int> run_image_import(const ImageImportOptions& options);

}  // namespace dsec::cli
