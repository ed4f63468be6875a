#pragma once

#include <functional>
#include <string>
#include <vector>

#include "async/task.h"
#include "model/caller.h"
#include "model/image.h"

namespace dsec {

// What no sandbox can see of an image: the files that a layer holds and a higher one hides. Only
// an `Images` that has a store at hand implements this too.
class ImageLayers {
 public:
  struct BuriedFile {
    std::string path;
    bool deleted = false;  // else a file with other contents has its place
  };

  // Is given an absolute path, on another thread, so it owns what it uses.
  using Matters = std::function<bool(std::string_view path)>;

  struct Rewrite {
    std::string original;
    std::string source;  // the original, or a pack of a sandbox of it
    std::string name;
    ImageConfig config;
    Matters matters;
  };

  virtual ~ImageLayers() = default;

  // Sorted, and each path once.
  virtual Task<Result<std::vector<BuriedFile>>> list_buried(const Caller& caller,
                                                            const std::string& name,
                                                            const Matters& matters) = 0;
  // Makes an image that shows what the source shows, without the buried files that matter or that
  // the pack buried. Layers that have none stay shared. As a workspace it acts as the original.
  virtual Task<Result<ImageInfo>> drop_buried(const Caller& caller, const Rewrite& rewrite) = 0;
};

}  // namespace dsec
