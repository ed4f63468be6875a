#pragma once

#include "compression/unpacker.h"
#include "layers/source/input.h"

namespace dsec::layers {

Result<bool> is_compressed(const Extent& extent);

// What `source`, which must outlive it, unpacks to; or its own bytes, if it is not compressed. A
// stream that is cut short, or fails its checksum, gives an error and never a clean end.
class DecompressedInput final : public Input {
 public:
  explicit DecompressedInput(Input& source) : unpacker_([&source] { return source.next(); }) {}

  Result<std::string_view> next() override { return unpacker_.next(); }

 private:
  compression::Unpacker unpacker_;
};

}  // namespace dsec::layers
