#pragma once

#include <functional>
#include <string>
#include <vector>

#include "layers/source/input.h"
#include "model/image.h"

namespace dsec::layers {

// A tar, compressed or not, a directory, or a machine's disk.
struct LayerSource {
  std::string directory;  // empty for the others
  Extent tar;             // or the disk
  bool is_disk = false;
  // What the image says that the tar's digests are, uncompressed and as it lies. Empty if unstated.
  std::string diff_id;
  std::string stored_digest;
  // If set, this gives the tar's bytes, and `tar` has only a size. The stream ends in an error
  // unless they match `stored_digest`.
  std::function<std::unique_ptr<Input>()> download;
};

struct ImageSource {
  ImageConfig config;
  std::vector<LayerSource> layers;  // lowest first
};

// Opens a source that lies on this machine, and reads all of it but the layers. A compressed
// archive of a whole image cannot be read out of order, so it is first copied to a scratch file.
Result<ImageSource> open_source(const std::string& source,
                                const std::function<Result<Fd>()>& make_scratch_file,
                                const OnRead& on_read);

}  // namespace dsec::layers
