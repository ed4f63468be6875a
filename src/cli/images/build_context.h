#pragma once

#include <memory>
#include <optional>
#include <string>

#include "async/stream.h"

namespace dsec::cli {

struct BuildContext {
  std::unique_ptr<ByteSource> tar;
  std::string dockerfile;  // its path in the tar
};

// `context` is a directory, which is sent without what its .dockerignore names, or "-" for a tar on
// standard input. `dockerfile` is a local path or "-", or else a path in that tar.
Result<BuildContext> open_build_context(const std::string& context,
                                        const std::optional<std::string>& dockerfile);

}  // namespace dsec::cli
