#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

struct ImageAuditOptions {
  std::string name;
  std::vector<std::string> keep;
  std::string workdir;
  bool json = false;
};

struct ImageScrubOptions {
  std::string source;
  std::string name;
  std::vector<std::string> keep;
  std::string workdir;
  bool prefix = false;
  bool refresh = false;
  std::optional<int64_t> parallel;
  bool json = false;
};

// Exits with 1 if it finds something.
Result<int> run_image_audit(const ImageAuditOptions& options);
Result<int> run_image_scrub(const ImageScrubOptions& options);

}  // namespace dsec::cli
