#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "layers/source/input.h"

struct archive;

namespace dsec::layers {

// A libarchive reader that is fed from an Input.
class ArchiveHandle {
 public:
  explicit ArchiveHandle(Input& input);
  ArchiveHandle(const ArchiveHandle&) = delete;
  ArchiveHandle& operator=(const ArchiveHandle&) = delete;

  archive* get() const { return archive_.get(); }

  // Call after choosing the formats and filters. Gives libarchive's status.
  int open();

  // Why the last call failed: the input's own error, or else that `subject` is cut or corrupt.
  Failure failure(std::string_view subject) const;

  bool input_failed() const { return input_error_.has_value(); }

 private:
  Input* input_;
  std::optional<Error> input_error_;
  bool input_ended_ = false;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace dsec::layers
