#include "cli/copy/upload_sources.h"

#include <archive.h>
#include <archive_entry.h>

#include <filesystem>
#include <map>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "cli/output.h"

namespace dsec::cli {
namespace {

namespace fs = std::filesystem;

using Entry = std::unique_ptr<archive_entry, decltype(&archive_entry_free)>;

class TreePacker : public ByteSource {
 public:
  TreePacker(const std::string& root, TreeOptions options)
      : root_(fs::path(root) / "."), options_(std::move(options)) {}
  TreePacker(const TreePacker&) = delete;
  TreePacker& operator=(const TreePacker&) = delete;
  ~TreePacker() override {
    // libarchive fills up a half-sent file with zeros, which nobody wants any more.
    abandoned_ = true;
    archive_write_free(archive_);
  }

  Result<> start() {
    // GNU's format takes names as bytes; pax would convert them by the locale.
    DSEC_TRY(checked(archive_write_set_format_gnutar(archive_)));
    DSEC_TRY(checked(archive_write_set_bytes_per_block(archive_, 0)));
    DSEC_TRY(checked(archive_write_open(archive_, this, nullptr, append, nullptr)));
    DSEC_TRY(add_entry(root_));
    for (const auto& [name, content] : options_.extra_files) DSEC_TRY(add_extra(name, content));
    std::error_code error;
    walk_ = fs::recursive_directory_iterator(root_, error);
    if (error) return system_failure("list " + quote(root_.native()), error.value());
    return {};
  }

  Task<Result<size_t>> read(std::span<char> buffer) override {
    if (sent_ == packed_.size()) {
      packed_.clear();
      sent_ = 0;
      while (!finished_ && packed_.size() < buffer.size()) DSEC_CO_TRY(pack_more());
    }
    const size_t count = packed_.copy(buffer.data(), buffer.size(), sent_);
    sent_ += count;
    co_return count;
  }

 private:
  static la_ssize_t append(archive* /*archive*/, void* self, const void* bytes, size_t size) {
    auto& packer = *static_cast<TreePacker*>(self);
    if (packer.abandoned_) return ARCHIVE_FATAL;
    packer.packed_.append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  }

  Result<> checked(la_ssize_t status) const {
    if (status >= ARCHIVE_OK) return {};
    const char* reason = archive_error_string(archive_);
    return platform_fault(
        concat("pack ", quote(current_), ": ", reason != nullptr ? reason : "failed"));
  }

  Result<> pack_more() {
    if (content_left_ > 0) return add_content();
    if (walk_ == fs::end(walk_)) {
      finished_ = true;
      return checked(archive_write_close(archive_));
    }
    if (is_wanted(*walk_)) {
      DSEC_TRY(add_entry(walk_->path()));
    } else {
      walk_.disable_recursion_pending();
    }
    std::error_code error;
    walk_.increment(error);
    if (error) return system_failure("list " + quote(current_), error.value());
    return {};
  }

  bool is_wanted(const fs::directory_entry& entry) const {
    if (!options_.wants) return true;
    std::error_code unknown;
    const bool is_directory = !entry.is_symlink(unknown) && entry.is_directory(unknown);
    return options_.wants(entry.path().native().substr(root_.native().size() + 1), is_directory);
  }

  Result<> add_extra(const std::string& name, const std::string& content) {
    const Entry entry(archive_entry_new(), archive_entry_free);
    archive_entry_copy_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), S_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(content));
    DSEC_TRY(checked(archive_write_header(archive_, entry.get())));
    return checked(archive_write_data(archive_, content.data(), content.size()));
  }

  Result<> add_entry(const fs::path& path) {
    current_ = path;
    struct stat status = {};
    DSEC_TRY(DSEC_SYS("stat " + quote(current_), lstat(path.c_str(), &status)));
    if (S_ISSOCK(status.st_mode) || S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) {
      report(concat("warning: left out ", quote(current_), ", a socket or a device"));
      return {};
    }
    const std::string name = "." + current_.substr(root_.native().size());
    const Entry entry(archive_entry_new(), archive_entry_free);
    archive_entry_copy_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), status.st_mode);
    archive_entry_set_mtime(entry.get(), status.st_mtime, 0);
    if (S_ISLNK(status.st_mode)) {
      std::error_code error;
      archive_entry_copy_symlink(entry.get(), fs::read_symlink(path, error).c_str());
      if (error) return system_failure("read the link " + quote(current_), error.value());
    } else if (S_ISREG(status.st_mode)) {
      DSEC_TRY(describe_file(entry.get(), status, name));
    }
    return checked(archive_write_header(archive_, entry.get()));
  }

  Result<> describe_file(archive_entry* entry, const struct stat& status, const std::string& name) {
    if (status.st_nlink > 1) {
      const auto [first, is_new] = linked_.try_emplace({status.st_dev, status.st_ino}, name);
      if (!is_new) {
        archive_entry_copy_hardlink(entry, first->second.c_str());
        return {};
      }
    }
    DSEC_ASSIGN(file_, open_at(AT_FDCWD, current_, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
    archive_entry_set_size(entry, status.st_size);
    content_left_ = status.st_size;
    return {};
  }

  Result<> add_content() {
    const size_t wanted = std::min(block_.size(), content_left_);
    DSEC_ASSIGN(const size_t count,
                DSEC_SYS("read " + quote(current_), ::read(file_.get(), block_.data(), wanted)));
    if (count == 0) return invalid_request(quote(current_) + " shrank while it was read");
    content_left_ -= count;
    return checked(archive_write_data(archive_, block_.data(), count));
  }

  fs::path root_;
  TreeOptions options_;
  fs::recursive_directory_iterator walk_;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
  std::string current_;
  Fd file_;
  size_t content_left_ = 0;
  std::string block_ = std::string(256 * KiB, '\0');
  std::string packed_;
  size_t sent_ = 0;
  bool finished_ = false;
  bool abandoned_ = false;
  archive* archive_ = archive_write_new();
};

}  // namespace

Task<Result<size_t>> FileSource::read(std::span<char> buffer) {
  co_return DSEC_SYS("read the source", ::read(fd_, buffer.data(), buffer.size()));
}

Result<std::unique_ptr<ByteSource>> pack_tree(const std::string& root, TreeOptions options) {
  auto packer = std::make_unique<TreePacker>(root, std::move(options));
  DSEC_TRY(packer->start());
  return packer;
}

}  // namespace dsec::cli
