#pragma once

#include <optional>
#include <string>

#include "async/stream.h"

namespace dsec::api::e2b {

// The files of a multipart/form-data body as they arrive. It is the source of the current one.
class Multipart final : public ByteSource {
 public:
  static Result<std::string> boundary_in(std::string_view content_type);

  Multipart(ByteSource& body, std::string_view boundary);

  // Moves on to the next part that is a file, and gives its name.
  Task<Result<std::optional<std::string>>> next_file();
  Task<Result<size_t>> read(std::span<char> buffer) override;

 private:
  Task<Result<>> fill();

  ByteSource& body_;
  std::string delimiter_;
  std::string unread_ = "\r\n";  // so that the first delimiter is like the others
};

}  // namespace dsec::api::e2b
