#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "model/image.h"

namespace dsec::cli {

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

struct ImageTagOptions {
  std::optional<std::string> source_project;
  std::string source;
  std::string name;
  bool json = false;
};

struct ImageGcOptions {
  bool dry_run = false;
  bool build_cache = false;
  std::vector<std::string> forget_nodes;
  bool json = false;
};

Result<int> run_image_ls(const ImageLsOptions& options);
Result<int> run_image_inspect(const ImageInspectOptions& options);
Result<int> run_image_rm(const ImageRmOptions& options);
Result<int> run_image_tag(const ImageTagOptions& options);
Result<int> run_image_gc(const ImageGcOptions& options);

// How every command that makes an image ends.
Result<int> print_new_image(const ImageInfo& image, bool json);

}  // namespace dsec::cli
