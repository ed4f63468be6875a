#pragma once

#include <string_view>

#include "layers/source/bundle.h"
#include "layers/source/source.h"

// What `docker save` writes: a folder for each layer up to Docker 24, OCI's blobs/ since then.
namespace dsec::layers {

bool is_docker_archive(const Bundle& bundle);

// `tag` may be empty if the archive holds one image.
Result<ImageSource> read_docker_archive(const Bundle& bundle, std::string_view tag);

}  // namespace dsec::layers
