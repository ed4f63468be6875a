#pragma once

#include "api/native/call.h"

namespace dsec::api {

// Passes on what a call will hold in memory. Past a free amount, it first waits for the call's
// share of the memory for bodies. The rest stays with the client meanwhile.
class HeldBody final : public ByteSource {
 public:
  static constexpr size_t free_bytes = MiB;

  // With no `size` it takes a share for the largest body, and gives back the excess at the end.
  HeldBody(Call& call, ByteSource& body, std::optional<uint64_t> size)
      : call_(call), body_(body), size_(size) {}

  Task<Result<size_t>> read(std::span<char> buffer) override;

 private:
  Call& call_;
  ByteSource& body_;
  std::optional<uint64_t> size_;
  size_t passed_ = 0;
};

}  // namespace dsec::api
