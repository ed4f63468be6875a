#pragma once

#include "guest/transfer/data_frames.h"
#include "guest/transfer/serve.h"

namespace dsec::guest {

// Makes the file and its parents, or replaces the file and keeps its owner. Nothing changes unless
// all of `content` has arrived and fits.
Result<> receive_file(DataReceiver& content, const FileRequest& request, Owner owner);

}  // namespace dsec::guest
