#pragma once

#include <functional>

#include "model/leak.h"
#include "service/image_layers.h"
#include "service/images.h"
#include "service/sandboxes.h"

// Finds and removes leaks, as a client of the service interfaces. A call leaves no sandbox and no
// name of its own. After a kill of the server the sandbox ends when idle, and gc drops the names.
namespace dsec::leaks {

struct Workshop {
  Sandboxes& sandboxes;
  Images& images;
  ImageLayers* layers;  // of the same store; null if there is none at hand
  const Caller& caller;
};

Task<Result<std::vector<Leak>>> audit(const Workshop& workshop, const AuditRequest& request);
Task<Result<ScrubResult>> scrub(const Workshop& workshop, const ScrubRequest& request);

// Has `make` put an image under a private name, and gives `name` to the cleaned one alone. The
// task's own files are at `workdir`, or else at the image's.
using MakeImage = std::function<Task<Result<ImageInfo>>(const std::string& private_name)>;
Task<Result<ImageInfo>> make_scrubbed(const Workshop& workshop, const MakeImage& make,
                                      const std::string& name, const std::vector<std::string>& keep,
                                      const std::optional<std::string>& workdir);

// Cleans the files of a running sandbox.
Task<Result<>> scrub_in_place(const Workshop& workshop, const std::string& sandbox,
                              const std::vector<std::string>& keep);

}  // namespace dsec::leaks
