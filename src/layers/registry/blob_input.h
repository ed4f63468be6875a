#pragma once

#include "layers/registry/attempts.h"
#include "layers/source/input.h"

namespace dsec::layers::registry {

// A blob's bytes as they arrive. A cut is mended by asking for the rest, of any endpoint. The
// digest is checked before the last bytes are given.
class BlobInput final : public Input {
 public:
  BlobInput(std::shared_ptr<const Pull> pull, std::string digest, uint64_t size);

  Result<std::string_view> next() override;

 private:
  Result<std::string_view> read_with_retries();
  Result<std::string_view> read_some();
  Result<> connect();
  Result<> check_end();

  std::shared_ptr<const Pull> pull_;
  std::string digest_;
  uint64_t size_;
  Attempts attempts_;
  Hasher hasher_;
  std::string buffer_;
  uint64_t given_ = 0;
  std::vector<Endpoint*> givers_;
  std::optional<Result<>> outcome_;

  std::unique_ptr<web::Download> download_;
  uint64_t download_position_ = 0;  // behind `given_` if the registry ignored the range
};

}  // namespace dsec::layers::registry
