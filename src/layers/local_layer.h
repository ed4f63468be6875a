#pragma once

#include <string>

namespace dsec::layers {

// A layer on this node, ready to mount: EROFS metadata whose one extra device is `data_path`.
struct LocalLayer {
  std::string digest;
  std::string metadata_path;
  std::string data_path;  // empty if the layer has no file contents
};

}  // namespace dsec::layers
