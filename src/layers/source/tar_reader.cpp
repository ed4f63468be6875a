#include "layers/source/tar_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <array>
#include <utility>

#include "base/text.h"
#include "layers/source/tar_attributes.h"

namespace dsec::layers {
namespace {

constexpr uint64_t record_size = 512;
constexpr std::string_view subject = "the tar archive";

// The process keeps the "C" locale. libarchive then warns that it cannot convert a name that is not
// ASCII, and passes the archive's own bytes on, which is what a file system wants.
bool is_about_encoding(archive* reader) {
  const char* warning = archive_error_string(reader);
  return warning != nullptr && std::string_view(warning).contains("can't be converted");
}

}  // namespace

Result<std::string_view> TarReader::Watcher::next() {
  DSEC_ASSIGN(const std::string_view bytes, source_->next());
  if (bytes.empty() && std::exchange(pads_, false)) {
    static constexpr std::array<char, 3 * record_size> zeros{};
    return std::string_view(zeros.data(), zeros.size() - size_ % record_size);
  }
  const size_t last = bytes.find_last_not_of('\0');
  if (last != std::string_view::npos) nonzero_end_ = size_ + last + 1;
  size_ += bytes.size();
  return bytes;
}

uint64_t TarReader::Watcher::skip(uint64_t count) {
  count = source_->skip(count);
  size_ += count;
  return count;
}

TarReader::TarReader(Input& input, EndMarker end_marker)
    : end_marker_(end_marker), input_(input, end_marker == EndMarker::optional), handle_(input_) {}

Result<std::optional<TarEntry>> TarReader::next_entry() {
  if (!std::exchange(started_, true)) DSEC_TRY(start());
  archive_entry* header = nullptr;
  const int status = archive_read_next_header(handle_.get(), &header);
  if (status == ARCHIVE_EOF) {
    DSEC_TRY(check_end());
    return std::nullopt;
  }
  if (status != ARCHIVE_OK && (status != ARCHIVE_WARN || !is_about_encoding(handle_.get()))) {
    return handle_.failure(subject);
  }
  const char* path = archive_entry_pathname(header);
  if (path == nullptr) return invalid_request("the tar archive has an entry without a name");
  TarEntry entry = {
      .path = path,
      .attributes = attributes_of(header),
      .contents_offset = static_cast<uint64_t>(archive_filter_bytes(handle_.get(), 0))};
  if (const char* target = archive_entry_hardlink(header)) entry.hard_link_target = target;
  contents_end_ = entry.contents_offset + (entry.attributes.sparse ? 0 : entry.attributes.size);
  return entry;
}

Result<TarReader::Piece> TarReader::next_piece() {
  for (;;) {
    const void* bytes = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(handle_.get(), &bytes, &size, &offset);
    if (status == ARCHIVE_EOF) return Piece{};
    if (status != ARCHIVE_OK) return handle_.failure(subject);
    if (size == 0) continue;
    return Piece{.offset = static_cast<uint64_t>(offset),
                 .bytes = {static_cast<const char*>(bytes), size}};
  }
}

Result<> TarReader::start() {
  archive_read_support_format_tar(handle_.get());
  if (handle_.open() == ARCHIVE_OK) return {};
  if (handle_.input_failed()) return handle_.failure(subject);
  if (input_.size() == 0) return invalid_request("it is empty");
  return invalid_request("it is not a tar archive, or its start is corrupt or truncated");
}

Result<> TarReader::check_end() {
  if (handle_.input_failed()) return handle_.failure(subject);
  const auto marker = static_cast<uint64_t>(archive_read_header_position(handle_.get()));
  // Checksums and digests are only checked at the very end of the input.
  for (bool ended = false; !ended;) {
    DSEC_ASSIGN(const std::string_view rest, input_.next());
    ended = rest.empty();
  }
  if (input_.size() < contents_end_) return invalid_request("the tar archive is truncated");
  if (end_marker_ == EndMarker::optional) return {};
  if (input_.size() < marker + record_size) {
    return invalid_request("the tar archive is truncated: it has no end-of-archive marker");
  }
  if (input_.nonzero_end() > marker) {
    return invalid_request(concat("the tar archive is corrupt or truncated: its entries end at ",
                                  "byte ", marker, ", but more data follows"));
  }
  return {};
}

}  // namespace dsec::layers
