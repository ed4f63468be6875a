#pragma once

#include <functional>

#include "async/stream.h"
#include "async/worker_pool.h"
#include "model/build.h"
#include "service/images.h"
#include "service/sandboxes.h"

namespace dsec::dockerfile {

// All of these must last until the event loops stop.
struct Workshop {
  Sandboxes& sandboxes;
  Images& images;
  WorkerPool& workers;      // for what blocks
  std::string scratch_dir;  // for contexts
};

// An error means that nobody is listening, and ends the build.
using OnProgress = std::function<Task<Result<>>(const BuildProgress&)>;

// Reads all of `context` before it reports anything. Leaves no sandbox behind.
Task<Result<ImageInfo>> build(const Workshop& workshop, const Caller& caller,
                              const BuildRequest& request, ByteSource& context,
                              const OnProgress& on_progress);

}  // namespace dsec::dockerfile
