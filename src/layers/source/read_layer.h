#pragma once

#include <string>

#include "layers/erofs/file_writer.h"
#include "layers/erofs/tree.h"
#include "layers/source/source.h"

// Each puts a layer's entries in `tree` and their contents in `data`, in one pass.
namespace dsec::layers {

// Checks the digests that `source` states, and gives the tar's diff id.
Result<std::string> read_tar_layer(const LayerSource& source, erofs::Tree& tree,
                                   erofs::DataSink& data, const OnRead& on_read);

// Follows no symbolic link below `path`. Leaves out sockets, and what is mounted below `path`.
Result<> read_directory_layer(const std::string& path, erofs::Tree& tree, erofs::DataSink& data,
                              const OnRead& on_read);

}  // namespace dsec::layers
