#pragma once

#include <string>

#include "guest/transfer/data_frames.h"
#include "model/files.h"

namespace dsec::guest {

// Both follow a link at `path`, and end the stream if they succeed.

Result<> send_file(DataSender& output, const std::string& path);

// A tar of a file or a tree, whose first entry is ".". It leaves out devices, FIFOs and sockets,
// what vanishes meanwhile, and the insides of /proc and /sys. A file keeps the size that it had
// when it was opened: it is cut there, or filled up with zeros.
Result<> send_tar(DataSender& output, const FileRequest& request);

}  // namespace dsec::guest
