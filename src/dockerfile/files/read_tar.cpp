#include "dockerfile/files/read_tar.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>

#include "base/text.h"
#include "dockerfile/files/spooled_tar.h"
#include "dockerfile/syntax/source_text.h"

namespace dsec::dockerfile {
namespace {

class TarReader {
 public:
  TarReader(const Spool& from, Extent extent, Spool& into, const std::string& top)
      : from_(from), whole_(extent), into_(into), top_(top), tar_(from, extent) {}

  Result<std::optional<FileTree>> read() {
    archive_entry* header = nullptr;
    int status = tar_.open();
    if (status == ARCHIVE_OK) status = next(header);
    has_begun_ = status == ARCHIVE_OK;
    if (!has_begun_ && (!tar_.input().error() || tar_.input().is_damaged())) return std::nullopt;
    for (; status == ARCHIVE_OK; status = next(header)) DSEC_TRY(add(header));
    if (status != ARCHIVE_EOF || tar_.input().error()) return damaged();
    return std::move(tree_);
  }

  // Whether `read` has failed for zstd's window before it could tell if this is a tar.
  bool could_not_look_inside() const { return !has_begun_ && tar_.input().has_refused_window(); }

 private:
  int next(archive_entry*& header) {
    const int status = archive_read_next_header(tar_.get(), &header);
    // In the "C" locale libarchive warns of a name that is not ASCII, and passes its bytes on.
    const bool is_about_encoding =
        status == ARCHIVE_WARN && reason().contains("can't be converted");
    return is_about_encoding ? ARCHIVE_OK : status;
  }

  std::string_view reason() const {
    const char* text = archive_error_string(tar_.get());
    return text == nullptr ? "" : text;
  }

  Failure damaged() const {
    if (const std::optional<Error>& error = tar_.input().error()) return Failure(*error);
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
    if (&from_ == &into_ && tar_.input().is_plain() && archive_entry_sparse_count(header) == 0) {
      const auto start = static_cast<uint64_t>(archive_filter_bytes(tar_.get(), 0));
      if (size > whole_.size - start) return invalid_request("the tar is truncated");
      return Extent{whole_.offset + start, size};
    }
    DSEC_ASSIGN(const Extent content, into_.grow(size));
    for (;;) {
      const void* bytes = nullptr;
      size_t count = 0;
      la_int64_t offset = 0;
      const int status = archive_read_data_block(tar_.get(), &bytes, &count, &offset);
      if (status == ARCHIVE_EOF) return content;
      const auto start = static_cast<uint64_t>(offset);
      if (status != ARCHIVE_OK || start > size || count > size - start) return damaged();
      DSEC_TRY(into_.write(content.offset + start, {static_cast<const char*>(bytes), count}));
    }
  }

  const Spool& from_;
  Extent whole_;
  Spool& into_;
  const std::string& top_;
  SpooledTar tar_;
  FileTree tree_;
  bool has_begun_ = false;
};

}  // namespace

Result<std::optional<FileTree>> read_tar(const Spool& from, Extent extent, Spool& into,
                                         const std::string& top) {
  return TarReader(from, extent, into, top).read();
}

Result<std::optional<FileTree>> read_added_tar(const Spool& from, Extent extent, Spool& into) {
  const std::string top;
  TarReader reader(from, extent, into, top);
  Result<std::optional<FileTree>> tree = reader.read();
  if (reader.could_not_look_inside()) return std::nullopt;
  return tree;
}

}  // namespace dsec::dockerfile
