#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"
#include "layers/digest.h"

namespace dsec::layers {

// Told how many bytes of a source have been read. An error ends the reading.
using OnRead = std::function<Result<>(uint64_t bytes_done)>;

// A range of a regular file.
struct Extent {
  std::shared_ptr<const Fd> file;
  uint64_t offset = 0;
  uint64_t size = 0;

  // At most the first `count` bytes.
  Result<std::string> head(size_t count) const;
};

// The whole file. Refuses, without waiting on it, anything that is not a regular file.
Result<Extent> open_extent(const std::string& path);

// A blocking stream of bytes.
class Input {
 public:
  virtual ~Input() = default;

  // Valid until the next call. Empty at the end.
  virtual Result<std::string_view> next() = 0;

  // Passes over at most `count` bytes, if that is cheaper than reading them, and says how many.
  virtual uint64_t skip(uint64_t /*count*/) { return 0; }
};

class ExtentInput final : public Input {
 public:
  ExtentInput(Extent extent, OnRead on_read);

  Result<std::string_view> next() override;
  uint64_t skip(uint64_t count) override;

 private:
  Extent extent_;
  OnRead on_read_;
  uint64_t position_ = 0;
  std::string buffer_;
};

class HashingInput final : public Input {
 public:
  explicit HashingInput(Input& source) : source_(&source) {}

  Result<std::string_view> next() override;

  // Of all that has been read. Call once.
  std::string finish() { return hasher_.finish(); }

 private:
  Input* source_;
  Hasher hasher_;
};

}  // namespace dsec::layers
