#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

struct ImageImportOptions {
  std::string source;
  std::string name;
  bool json = false;
};

struct ImageLsOptions {
  bool quiet = false;
  bool json = false;
};

struct ImageInspectOptions {
  std::string name;
  bool json = false;
};

struct ImageRmOptions {
  std::vector<std::string> names;
};

Result<int> run_image_import(const ImageImportOptions& options);
Result<int> run_image_ls(const ImageLsOptions& options);
Result<int> run_image_inspect(const ImageInspectOptions& options);
Result<int> run_image_rm(const ImageRmOptions& options);

}  // namespace dsec::cli
