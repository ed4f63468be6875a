#pragma once

#include <memory>

#include "async/task.h"
#include "base/units.h"
#include "layers/importer.h"
#include "meta/store.h"
#include "model/import_batch.h"

namespace dsec::layers {

// Runs batches of imports, as service/images.h describes them.
class Batches {
 public:
  // Goes on with the batches that the previous server left unfinished. Estimates allow for the
  // merging of layers under `merge_under` bytes.
  static Result<std::unique_ptr<Batches>> open(Importer& importer, meta::Store& metadata,
                                               size_t concurrent_imports,
                                               int64_t merge_under = 4 * MiB);

  virtual ~Batches() = default;

  virtual Task<Result<ImportBatch>> start(const std::string& project,
                                          const ImportBatchRequest& request) = 0;
  virtual Task<Result<ImportBatch>> follow(const std::string& project, const std::string& id,
                                           int64_t after) = 0;
  virtual Task<Result<std::vector<ImportBatch>>> list(const std::string& project) = 0;
  virtual Task<Result<>> cancel(const std::string& project, const std::string& id) = 0;

  // Blocking. What is unfinished is left for the next server.
  virtual void shut_down() = 0;
};

}  // namespace dsec::layers
