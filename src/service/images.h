#pragma once

#include <functional>
#include <string>
#include <vector>

#include "async/stream.h"
#include "async/task.h"
#include "model/caller.h"
#include "model/image.h"
#include "model/import_batch.h"

namespace dsec {

// Named images. A name with no tag means ":latest"; an image's digest names it too.
class Images {
 public:
  // Awaited on the caller's loop, a few times a second.
  using OnProgress = std::function<Task<>(const ImportProgress&)>;

  virtual ~Images() = default;

  // The name appears only when the image is whole.
  virtual Task<Result<ImageInfo>> import(const Caller& caller, const ImportRequest& request,
                                         const OnProgress& on_progress) = 0;
  virtual Task<Result<std::vector<ImageInfo>>> list(const Caller& caller) = 0;
  virtual Task<Result<ImageInfo>> inspect(const Caller& caller, const std::string& name) = 0;
  // Sandboxes that use the image run on.
  virtual Task<Result<>> remove(const Caller& caller, const std::string& name) = 0;
  virtual Task<Result<ImageInfo>> tag(const Caller& caller, const TagRequest& request) = 0;
  // One tar that is both an OCI layout and what `docker load` reads.
  virtual Task<Result<std::unique_ptr<ByteSource>>> export_archive(const Caller& caller,
                                                                   const std::string& name) = 0;
  // Removes from the store what no name, sandbox or import uses, on any node.
  virtual Task<Result<GcReport>> collect_garbage(const Caller& caller,
                                                 const GcRequest& request) = 0;

  // Returns at once. The batch runs on, whatever becomes of the caller.
  virtual Task<Result<ImportBatch>> start_batch(const Caller& caller,
                                                const ImportBatchRequest& request) = 0;
  // Gives the reports after the first `after`, waiting a few seconds for one if there is none yet.
  virtual Task<Result<ImportBatch>> follow_batch(const Caller& caller, const std::string& id,
                                                 int64_t after) = 0;
  // Oldest first, and without their reports.
  virtual Task<Result<std::vector<ImportBatch>>> list_batches(const Caller& caller) = 0;
  // Imports that have not finished fail as cancelled.
  virtual Task<Result<>> cancel_batch(const Caller& caller, const std::string& id) = 0;
};

}  // namespace dsec
