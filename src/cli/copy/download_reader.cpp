#include "cli/copy/download_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/file.h"

namespace dsec::cli {
namespace {

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

DownloadEntry describe(archive_entry* header) {
  using enum DownloadEntry::Kind;
  DownloadEntry entry = {
      .name = text_or_empty(archive_entry_pathname(header)),
      .mode = archive_entry_perm(header) & 0777,
      .modified = {archive_entry_mtime(header), archive_entry_mtime_nsec(header)}};
  const mode_t type = archive_entry_filetype(header);
  if (const char* first_name = archive_entry_hardlink(header)) {
    entry.kind = hard_link;
    entry.link = first_name;
  } else if (type == AE_IFLNK) {
    entry.kind = symlink;
    entry.link = text_or_empty(archive_entry_symlink(header));
  } else if (type == AE_IFDIR) {
    entry.kind = directory;
  } else if (type == AE_IFREG && archive_entry_sparse_count(header) == 0) {
    entry.kind = file;
  }
  return entry;
}

}  // namespace

DownloadReader::DownloadReader(ReadBlock read_block)
    : read_block_(std::move(read_block)), archive_(archive_read_new()) {
  archive_read_support_format_tar(archive_);
}

DownloadReader::~DownloadReader() { archive_read_free(archive_); }

Result<std::optional<DownloadEntry>> DownloadReader::next() {
  if (!std::exchange(is_open_, true) &&
      archive_read_open(archive_, this, nullptr, supply, nullptr) != ARCHIVE_OK) {
    return failure();
  }
  archive_entry* header = nullptr;
  const int status = archive_read_next_header(archive_, &header);
  // The warning is about a name that is not ASCII, whose bytes are kept all the same.
  if (status == ARCHIVE_OK || status == ARCHIVE_WARN) return describe(header);
  if (status != ARCHIVE_EOF) return failure();
  while (!has_ended_ && !stream_error_) {
    const void* trailing = nullptr;
    supply(archive_, this, &trailing);
  }
  if (stream_error_) return failure();
  return std::nullopt;
}

Result<> DownloadReader::copy_content(int fd) {
  for (;;) {
    const void* bytes = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(archive_, &bytes, &size, &offset);
    if (status == ARCHIVE_EOF) return {};
    if (status != ARCHIVE_OK) return failure();
    DSEC_TRY(write_all(fd, {static_cast<const char*>(bytes), size}));
  }
}

ssize_t DownloadReader::supply(archive* /*archive*/, void* self, const void** bytes) {
  auto& reader = *static_cast<DownloadReader*>(self);
  if (reader.has_ended_) return 0;
  const Result<std::string_view> block = reader.read_block_();
  if (!block) {
    reader.stream_error_ = block.error();
    return ARCHIVE_FATAL;
  }
  reader.has_ended_ = block->empty();
  *bytes = block->data();
  return std::ssize(*block);
}

Failure DownloadReader::failure() const {
  if (stream_error_) return platform_fault("the download was cut off: " + stream_error_->message);
  return platform_fault("the download is damaged: " +
                        text_or_empty(archive_error_string(archive_)));
}

}  // namespace dsec::cli
