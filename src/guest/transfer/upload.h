#pragma once

#include <string>

#include "guest/transfer/data_frames.h"
#include "guest/transfer/serve.h"

namespace dsec::guest {

// Merges a tar into the directory at `path`, which it makes. Nothing changes unless the whole tar
// is good, fits, and puts no file where a directory is or the reverse. Directories that exist, and
// links to them, stay as they are; a file that is replaced keeps its owner. An exact tar
// (tar_reader.h) instead gives its owners to all that it lists, and its modes to directories too.
Result<> receive_tar(DataReceiver& content, const std::string& path, Owner owner);

}  // namespace dsec::guest
