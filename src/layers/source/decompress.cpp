#include "layers/source/decompress.h"

#define ZLIB_CONST
#include <archive.h>
#include <zlib.h>

#include <new>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "layers/source/archive_handle.h"
#include "xz/decoder.h"

namespace dsec::layers {
namespace {

class PlainInput final : public Input {
 public:
  explicit PlainInput(Input& source) : source_(&source) {}

  Result<std::string_view> next() override { return source_->next(); }

 private:
  Input* source_;
};

// Through zlib, because libarchive does not check gzip's CRC.
class GzipInput final : public Input {
 public:
  explicit GzipInput(Input& source) : source_(&source), buffer_(128 * KiB, '\0') {
    constexpr int gzip_framing = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_framing) != Z_OK) throw std::bad_alloc();
  }
  GzipInput(const GzipInput&) = delete;
  GzipInput& operator=(const GzipInput&) = delete;
  ~GzipInput() override { inflateEnd(&stream_); }

  Result<std::string_view> next() override {
    for (;;) {
      if (unread_.empty()) {
        DSEC_ASSIGN(unread_, source_->next());
        if (unread_.empty() && inside_member_) {
          return invalid_request("the gzip stream is truncated");
        }
        if (unread_.empty()) return unread_;
      }
      if (!inside_member_) {
        // Another member may follow, or the zeros with which some tools pad their output.
        unread_.remove_prefix(std::min(unread_.find_first_not_of('\0'), unread_.size()));
        if (unread_.empty()) continue;
        inflateReset(&stream_);
      }
      DSEC_ASSIGN(const std::string_view bytes, inflate_some());
      if (!bytes.empty()) return bytes;
    }
  }

 private:
  Result<std::string_view> inflate_some() {
    stream_.next_in = reinterpret_cast<const Bytef*>(unread_.data());
    stream_.avail_in = static_cast<uInt>(unread_.size());
    stream_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
    stream_.avail_out = static_cast<uInt>(buffer_.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      const char* reason = stream_.msg != nullptr ? stream_.msg : zError(status);
      return invalid_request(concat("the gzip stream is corrupt: ", reason));
    }
    inside_member_ = status == Z_OK;
    unread_.remove_prefix(unread_.size() - stream_.avail_in);
    return std::string_view(buffer_).substr(0, buffer_.size() - stream_.avail_out);
  }

  Input* source_;
  z_stream stream_{};
  std::string_view unread_;
  bool inside_member_ = false;
  std::string buffer_;
};

class XzInput final : public Input {
 public:
  explicit XzInput(Input& source) : decoder_([&source] { return source.next(); }) {}

  Result<std::string_view> next() override { return decoder_.next(); }

 private:
  xz::Decoder decoder_;
};

class FilteredInput final : public Input {
 public:
  FilteredInput(Input& source, int (*enable_filter)(archive*), std::string_view name)
      : handle_(source), enable_filter_(enable_filter), subject_(concat("the ", name, " stream")) {}

  Result<std::string_view> next() override {
    if (!std::exchange(started_, true)) DSEC_TRY(start());
    if (ended_) return std::string_view();
    const void* bytes = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(handle_.get(), &bytes, &size, &offset);
    ended_ = status == ARCHIVE_EOF;
    if (ended_) return std::string_view();
    if (status != ARCHIVE_OK) return handle_.failure(subject_);
    return std::string_view(static_cast<const char*>(bytes), size);
  }

 private:
  Result<> start() {
    // Anything but OK means that libarchive would run an outside program.
    if (enable_filter_(handle_.get()) != ARCHIVE_OK) {
      return platform_fault(concat("this host's libarchive cannot read ", subject_));
    }
    archive_read_support_format_raw(handle_.get());
    archive_read_support_format_empty(handle_.get());
    if (handle_.open() != ARCHIVE_OK) return handle_.failure(subject_);
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle_.get(), &entry);
    ended_ = status == ARCHIVE_EOF;
    if (status != ARCHIVE_OK && !ended_) return handle_.failure(subject_);
    return {};
  }

  ArchiveHandle handle_;
  int (*enable_filter_)(archive*);
  std::string subject_;
  bool started_ = false;
  bool ended_ = false;
};

}  // namespace

Result<Compression> compression_of(const Extent& extent) {
  DSEC_ASSIGN(const std::string head, extent.head(compression_mark_size));
  return compression_of(head);
}

Compression compression_of(std::string_view start) {
  const std::string_view head = start.substr(0, compression_mark_size);
  if (head.starts_with("\x1F\x8B\x08")) return Compression::gzip;
  if (head.starts_with(xz::magic)) return Compression::xz;
  if (head.starts_with("BZh") && head.ends_with("1AY&SY")) return Compression::bzip2;
  const bool skippable_frame = head.find("\x2A\x4D\x18") == 1 && (head[0] & 0xF0) == 0x50;
  if (head.starts_with("\x28\xB5\x2F\xFD") || skippable_frame) return Compression::zstd;
  return Compression::none;
}

std::unique_ptr<Input> decompress(Input& source, Compression compression) {
  switch (compression) {
    case Compression::gzip:
      return std::make_unique<GzipInput>(source);
    case Compression::zstd:
      return std::make_unique<FilteredInput>(source, archive_read_support_filter_zstd, "zstd");
    case Compression::xz:
      return std::make_unique<XzInput>(source);
    case Compression::bzip2:
      return std::make_unique<FilteredInput>(source, archive_read_support_filter_bzip2, "bzip2");
    case Compression::none:
      break;
  }
  return std::make_unique<PlainInput>(source);
}

}  // namespace dsec::layers
