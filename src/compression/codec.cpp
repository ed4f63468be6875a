#include "compression/codec.h"

#include <cerrno>

#include "base/text.h"

namespace dsec::compression {

Failure Codec::truncated() {
  is_damaged_ = true;
  return invalid_request(concat("the ", name_, " stream is truncated"));
}

Failure Codec::corrupt(std::string_view reason) {
  is_damaged_ = true;
  return invalid_request(
      concat("the ", name_, " stream is corrupt", reason.empty() ? "" : ": ", reason));
}

Failure Codec::out_of_memory() const {
  return system_failure(concat("unpack the ", name_, " stream"), ENOMEM);
}

}  // namespace dsec::compression
