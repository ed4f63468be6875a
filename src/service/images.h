#pragma once

#include <functional>
#include <string>
#include <vector>

#include "async/task.h"
#include "model/caller.h"
#include "model/image.h"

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
};

}  // namespace dsec
