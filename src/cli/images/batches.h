#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/import_batch.h"

// Batches of imports. They run on the server, and outlive these commands.
namespace dsec::cli {

struct BatchOptions {
  bool detach = false;
  bool json = false;
  std::vector<int64_t> lines;  // where each image stands in the user's file, if there is one
};

struct ImageImportsOptions {
  std::optional<std::string> id;
  bool cancel = false;
  bool json = false;
};

// Starts the batch and follows it. Fails if any image does.
Result<int> run_batch(const ImportBatchRequest& request, const BatchOptions& options);

Result<int> run_image_imports(const ImageImportsOptions& options);

}  // namespace dsec::cli
