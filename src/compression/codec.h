#pragma once

#include <span>
#include <string_view>

#include "base/result.h"

namespace dsec::compression {

// Decodes one format. After an error it must not be called again.
class Codec {
 public:
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  // Removes what it uses from the start of `packed`, which is not empty. Gives how much of `plain`
  // it has filled, which may be nothing.
  virtual Result<size_t> decode(std::string_view& packed, std::span<char> plain) = 0;

  // Fails unless the stream may end here.
  virtual Result<> finish() = 0;

  // Whether it has failed because the stream is cut short or corrupt.
  bool is_damaged() const { return is_damaged_; }

  // Whether it has failed because a zstd frame asks for too large a window.
  virtual bool has_refused_window() const { return false; }

 protected:
  explicit Codec(std::string_view name) : name_(name) {}

  Failure truncated();
  Failure corrupt(std::string_view reason = "");
  Failure out_of_memory() const;

 private:
  std::string_view name_;
  bool is_damaged_ = false;
};

}  // namespace dsec::compression
