#include "layers/store/directory/draft.h"

#include <array>
#include <cstdio>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "layers/free_space.h"
#include "layers/store/naming.h"

namespace dsec::layers::directory {
namespace {

using IfPresent = ObjectStore::IfPresent;

// Where it is not supported, as on 3FS, a change of names is durable by itself.
Result<> sync_directory(const std::string& path) {
  DSEC_ASSIGN(const Fd folder, open_dir(AT_FDCWD, path));
  const auto synced = DSEC_SYS("fsync " + quote(path), fsync(folder.get()));
  if (!failed_with(synced, EINVAL) && !failed_with(synced, ENOSYS)) DSEC_TRY(synced);
  return {};
}

class FileDraft final : public ObjectStore::Draft {
 public:
  FileDraft(std::shared_ptr<const Root> root, std::string path, Fd file)
      : root_(std::move(root)), path_(std::move(path)), file_(std::move(file)) {}
  FileDraft(const FileDraft&) = delete;
  FileDraft& operator=(const FileDraft&) = delete;
  ~FileDraft() override {
    // In this order, or NFS keeps the file under another name for a while.
    file_.reset();
    if (!renamed_) unlink(path_.c_str());
  }

  Result<> append(std::string_view bytes) override {
    if (whole_) whole_ = write(bytes);
    return whole_;
  }

  Result<> publish(const std::string& key, IfPresent if_present) override {
    DSEC_TRY(check_key(key));
    if (whole_ && file_.is_open()) whole_ = finish();
    DSEC_TRY(whole_);
    const std::string folder = root_->path_to(key.substr(0, key.find('/')));
    if (access(folder.c_str(), F_OK) != 0) {
      DSEC_TRY(make_dir(AT_FDCWD, folder));
      DSEC_TRY(sync_directory(root_->path()));
    }
    DSEC_TRY(give_name(key, if_present));
    return sync_directory(folder);
  }

 private:
  Result<> write(std::string_view bytes) {
    const auto written = write_all(file_.get(), bytes);
    if (!written) return with_context(written.error(), quote(path_));
    unflushed_ += bytes.size();
    if (unflushed_ < 8 * MiB) return {};
    unflushed_ = 0;
    // Only a hint, which leaves little for the final sync to wait for.
    sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    return check_free_space(file_.get(), "the store");
  }

  Result<> finish() {
    // A local disk reuses inode numbers, and its own clock may not move between two versions.
    if (root_->settle_seconds() == 0) {
      timespec now{};
      clock_gettime(CLOCK_REALTIME, &now);
      futimens(file_.get(), std::array{now, now}.data());
    }
    // Not fdatasync, which leaves the length inexact on 3FS. Either call may report a lost write.
    DSEC_TRY(DSEC_SYS("fsync " + quote(path_), fsync(file_.get())));
    if (close(file_.release()) == 0) return {};
    const int error = errno;
    return system_failure("close " + quote(path_), error);
  }

  Result<> give_name(const std::string& key, IfPresent if_present) {
    const std::string target = root_->path_to(key);
    if (if_present == IfPresent::keep) {
      const auto linked = DSEC_SYS("link " + quote(target), link(path_.c_str(), target.c_str()));
      if (linked || failed_with(linked, EEXIST)) return {};
      const bool has_no_links = failed_with(linked, EPERM) || failed_with(linked, EOPNOTSUPP) ||
                                failed_with(linked, ENOSYS);
      if (!has_no_links) return Failure(linked.error());
      DSEC_ASSIGN(const auto present, root_->status(key));
      if (present) return {};
    }
    DSEC_TRY(DSEC_SYS("rename to " + quote(target), rename(path_.c_str(), target.c_str())));
    renamed_ = true;
    return {};
  }

  std::shared_ptr<const Root> root_;
  std::string path_;
  Fd file_;
  uint64_t unflushed_ = 0;
  Result<> whole_;  // The kernel reports a lost write only once, so the first error is kept.
  bool renamed_ = false;
};

}  // namespace

Result<std::unique_ptr<ObjectStore::Draft>> start_draft(std::shared_ptr<const Root> root,
                                                        std::string_view writer) {
  std::string path = root->path_to(concat(drafts_folder, "/", new_draft_name(writer)));
  auto file = open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0644);
  if (failed_with(file, ENOENT)) DSEC_TRY(root->check_present());
  if (!file) return Failure(std::move(file.error()));
  return std::make_unique<FileDraft>(std::move(root), std::move(path), std::move(*file));
}

}  // namespace dsec::layers::directory
