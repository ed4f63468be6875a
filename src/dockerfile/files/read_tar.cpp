#include "dockerfile/files/read_tar.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "dockerfile/syntax/source_text.h"
#include "xz/decoder.h"

namespace dsec::dockerfile {
namespace {

class TarReader {
 public:
  TarReader(const Spool& from, Extent extent, Spool& into, const std::string& top)
      : from_(from), whole_(extent), unread_(extent), into_(into), top_(top) {}

  Result<std::optional<FileTree>> read() {
    if (!archive_) return platform_fault("libarchive is out of memory");
    DSEC_TRY(enable_formats());
    DSEC_TRY(notice_xz());
    archive_entry* header = nullptr;
    int status = open();
    if (status == ARCHIVE_OK) status = next(header);
    if (status != ARCHIVE_OK && (!read_error_ || (xz_ && xz_->is_damaged()))) return std::nullopt;
    for (; status == ARCHIVE_OK; status = next(header)) DSEC_TRY(add(header));
    if (status != ARCHIVE_EOF || read_error_) return damaged();
    return std::move(tree_);
  }

 private:
  Result<> enable_formats() {
    archive_read_support_format_tar(archive_.get());
    for (const auto enable : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                              archive_read_support_filter_zstd}) {
      // Anything else means that libarchive would run an outside program.
      if (enable(archive_.get()) != ARCHIVE_OK) {
        return platform_fault("this host's libarchive lacks gzip, bzip2 or zstd");
      }
    }
    return {};
  }

  Result<> notice_xz() {
    Extent start = whole_;
    DSEC_ASSIGN(const std::string_view head,
                from_.take(start, std::span(buffer_).first(xz::magic.size())));
    if (head == xz::magic) xz_.emplace([this] { return take(); });
    return {};
  }

  Result<std::string_view> take() { return from_.take(unread_, buffer_); }

  int open() {
    auto read = [](archive* /*reader*/, void* context, const void** bytes) -> la_ssize_t {
      auto& self = *static_cast<TarReader*>(context);
      Result<std::string_view> taken = self.xz_ ? self.xz_->next() : self.take();
      if (!taken) {
        self.read_error_ = std::move(taken.error());
        return ARCHIVE_FATAL;
      }
      *bytes = taken->data();
      return static_cast<la_ssize_t>(taken->size());
    };
    auto skip = [](archive* /*reader*/, void* context, la_int64_t wanted) {
      Extent& unread = static_cast<TarReader*>(context)->unread_;
      const uint64_t count = std::min(static_cast<uint64_t>(wanted), unread.size);
      unread = {unread.offset + count, unread.size - count};
      return static_cast<la_int64_t>(count);
    };
    return archive_read_open2(archive_.get(), this, nullptr, read, xz_ ? nullptr : +skip, nullptr);
  }

  int next(archive_entry*& header) {
    const int status = archive_read_next_header(archive_.get(), &header);
    // In the "C" locale libarchive warns of a name that is not ASCII, and passes its bytes on.
    const bool is_about_encoding =
        status == ARCHIVE_WARN && reason().contains("can't be converted");
    return is_about_encoding ? ARCHIVE_OK : status;
  }

  std::string_view reason() const {
    const char* text = archive_error_string(archive_.get());
    return text == nullptr ? "" : text;
  }

  Failure damaged() const {
    if (read_error_) return Failure(*read_error_);
    return invalid_request(concat("the tar is damaged or truncated: ", quote(reason())));
  }

  Result<std::string> path_of(const char* name) const {
    if (name == nullptr) return invalid_request("the tar has an entry without a name");
    if (std::ranges::count(split(name, '/'), "..") > 0) {
      return invalid_request(concat("the tar entry ", quote(name), " climbs out with '..'"));
    }
    return child_of(top_, clean_path(name));
  }

  Result<> add(archive_entry* header) {
    DSEC_ASSIGN(const std::string path, path_of(archive_entry_pathname(header)));
    if (const char* first_name = archive_entry_hardlink(header)) {
      DSEC_ASSIGN(const std::string target, path_of(first_name));
      const Entry* first = tree_.find(target);
      if (first != nullptr && !S_ISDIR(first->mode)) return tree_.add(path, *first);
      return invalid_request(concat("the tar entry ", quote(path), " links to ", quote(target),
                                    ", which is no earlier file"));
    }
    const char* link = archive_entry_symlink(header);
    Entry entry = {.mode = archive_entry_mode(header),
                   .uid = archive_entry_uid(header),
                   .gid = archive_entry_gid(header),
                   .modified = {archive_entry_mtime(header), archive_entry_mtime_nsec(header)},
                   .link = link == nullptr ? "" : link};
    if (S_ISREG(entry.mode)) {
      DSEC_ASSIGN(entry.content, keep_content(header));
    } else if (!S_ISDIR(entry.mode) && !S_ISLNK(entry.mode) && !S_ISFIFO(entry.mode)) {
      return {};
    }
    return tree_.add(path, std::move(entry));
  }

  Result<Extent> keep_content(archive_entry* header) {
    const auto size = static_cast<uint64_t>(archive_entry_size(header));
    if (&from_ == &into_ && !xz_ && archive_filter_code(archive_.get(), 0) == ARCHIVE_FILTER_NONE &&
        archive_entry_sparse_count(header) == 0) {
      const auto start = static_cast<uint64_t>(archive_filter_bytes(archive_.get(), 0));
      if (size > whole_.size - start) return invalid_request("the tar is truncated");
      return Extent{whole_.offset + start, size};
    }
    DSEC_ASSIGN(const Extent content, into_.grow(size));
    for (;;) {
      const void* bytes = nullptr;
      size_t count = 0;
      la_int64_t offset = 0;
      const int status = archive_read_data_block(archive_.get(), &bytes, &count, &offset);
      if (status == ARCHIVE_EOF) return content;
      const auto start = static_cast<uint64_t>(offset);
      if (status != ARCHIVE_OK || start > size || count > size - start) return damaged();
      DSEC_TRY(into_.write(content.offset + start, {static_cast<const char*>(bytes), count}));
    }
  }

  const Spool& from_;
  Extent whole_;
  Extent unread_;
  Spool& into_;
  const std::string& top_;
  std::string buffer_ = std::string(64 * KiB, '\0');
  std::optional<xz::Decoder> xz_;
  std::optional<Error> read_error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
  FileTree tree_;
};

}  // namespace

Result<std::optional<FileTree>> read_tar(const Spool& from, Extent extent, Spool& into,
                                         const std::string& top) {
  return TarReader(from, extent, into, top).read();
}

}  // namespace dsec::dockerfile
