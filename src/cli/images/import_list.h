#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/image.h"

// Sources as people write them.
namespace dsec::cli {

struct ImportList {
  std::vector<ImportRequest> images;
  std::vector<int64_t> lines;  // of each image, from 1
};

// Each line is REF or SOURCE NAME, in UTF-8 or UTF-16. An error names the first few bad lines.
Result<ImportList> parse_import_list(std::string_view bytes);

// Whether nothing at its start says if it is a file or a registry's image.
bool is_bare(std::string_view source);

// The server opens the source, from a working directory of its own.
Result<std::string> with_absolute_path(std::string_view source);

}  // namespace dsec::cli
