#include "compression/level.h"

#include "base/units.h"

namespace dsec::compression {

Result<const Format*> Level::sniff() {
  DSEC_TRY(refill());
  if (unread_.size() >= mark_size) return format_of(unread_);
  while (!unread_.empty()) {
    start_ += std::exchange(unread_, {});
    if (start_.size() < mark_size) DSEC_TRY(refill());
  }
  unread_ = start_;
  return format_of(unread_);
}

void Level::decode_as(const Format& format) {
  codec_ = format.make_codec();
  buffer_.resize(128 * KiB);
}

Result<std::string_view> Level::next() {
  for (;;) {
    DSEC_TRY(refill());
    if (!codec_) return std::exchange(unread_, {});
    if (unread_.empty()) {
      DSEC_TRY(codec_->finish());
      return std::string_view();
    }
    DSEC_ASSIGN(const size_t count, codec_->decode(unread_, buffer_));
    if (count > 0) return std::string_view(buffer_).substr(0, count);
  }
}

Result<> Level::refill() {
  if (!unread_.empty() || has_source_ended_) return {};
  DSEC_ASSIGN(unread_, source_());
  has_source_ended_ = unread_.empty();
  return {};
}

}  // namespace dsec::compression
