#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "compression/format.h"

namespace dsec::compression {

// Its bytes are valid until it is next called, and empty at the end.
using Source = std::function<Result<std::string_view>()>;

// Reads one stream: as it is, or with one compression undone.
class Level {
 public:
  explicit Level(Source source) : source_(std::move(source)) {}
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;

  // Call once, first. Null if the stream is not compressed.
  Result<const Format*> sniff();
  void decode_as(const Format& format);

  // As a Source. After an error it must not be called again.
  Result<std::string_view> next();

  bool is_damaged() const { return codec_ && codec_->is_damaged(); }
  bool has_refused_window() const { return codec_ && codec_->has_refused_window(); }

 private:
  // Unless some bytes are unread, or the source has ended.
  Result<> refill();

  Source source_;
  bool has_source_ended_ = false;
  std::string_view unread_;
  std::string start_;  // only if the first piece is shorter than a mark
  std::unique_ptr<Codec> codec_;
  std::string buffer_;
};

}  // namespace dsec::compression
