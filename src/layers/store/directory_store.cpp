#include <sys/stat.h>

#include <cstdio>

#include "base/file.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "layers/free_space.h"
#include "layers/positioned_io.h"
#include "layers/store/object_store.h"

// Uses only what 3FS and NFS have: no O_TMPFILE, no flags to rename, no locks.
namespace dsec::layers {
namespace {

constexpr const char* drafts_folder = "tmp";

class FileDraft final : public ObjectStore::Draft {
 public:
  FileDraft(int root, std::string path, Fd file)
      : root_(root), path_(std::move(path)), file_(std::move(file)) {}
  FileDraft(const FileDraft&) = delete;
  FileDraft& operator=(const FileDraft&) = delete;
  ~FileDraft() override {
    file_.reset();
    unlinkat(root_, path_.c_str(), 0);
  }

  Result<> append(std::string_view bytes) override {
    DSEC_TRY(write_all(file_.get(), bytes));
    unflushed_ += bytes.size();
    if (unflushed_ >= 8 * MiB) {
      DSEC_TRY(check_free_space(file_.get(), "the store"));
      // Only a hint, which leaves little for the final sync to wait for.
      sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
      unflushed_ = 0;
    }
    return {};
  }

  Result<> publish(const std::string& key, ObjectStore::IfPresent if_present) override {
    // On a network file system a failed write may be reported by either of these.
    DSEC_TRY(DSEC_SYS("fsync", fsync(file_.get())));
    if (close(file_.release()) != 0) return system_failure("close", errno);
    DSEC_ASSIGN(const Fd folder, open_folder(key.substr(0, key.find('/'))));
    DSEC_TRY(give_name(key, if_present));
    return sync_directory(folder.get());
  }

 private:
  static Result<> sync_directory(int directory) {
    const auto synced = DSEC_SYS("fsync", fsync(directory));
    if (!failed_with(synced, EINVAL) && !failed_with(synced, ENOSYS)) DSEC_TRY(synced);
    return {};
  }

  Result<Fd> open_folder(const std::string& name) const {
    if (auto folder = open_dir(root_, name); !failed_with(folder, ENOENT)) return folder;
    DSEC_TRY(make_dir(root_, name));
    DSEC_TRY(sync_directory(root_));
    return open_dir(root_, name);
  }

  Result<> give_name(const std::string& key, ObjectStore::IfPresent if_present) const {
    if (if_present == ObjectStore::IfPresent::keep) {
      const auto linked = DSEC_SYS("link", linkat(root_, path_.c_str(), root_, key.c_str(), 0));
      if (linked || failed_with(linked, EEXIST)) return {};
      const bool has_no_links = failed_with(linked, EPERM) || failed_with(linked, EOPNOTSUPP) ||
                                failed_with(linked, ENOSYS);
      if (!has_no_links) return Failure(linked.error());
      if (faccessat(root_, key.c_str(), F_OK, 0) == 0) return {};
    }
    DSEC_TRY(DSEC_SYS("rename", renameat(root_, path_.c_str(), root_, key.c_str())));
    return {};
  }

  int root_;
  std::string path_;
  Fd file_;
  uint64_t unflushed_ = 0;
};

class FileObject final : public ObjectStore::Object {
 public:
  FileObject(Fd file, uint64_t size) : file_(std::move(file)), size_(size) {}

  uint64_t size() const override { return size_; }

  Result<std::string> read(uint64_t offset, size_t count) const override {
    std::string bytes(std::min(count, size_), '\0');
    DSEC_ASSIGN(const size_t filled, read_at(file_.get(), offset, bytes));
    bytes.resize(filled);
    return bytes;
  }

 private:
  Fd file_;
  uint64_t size_;
};

class DirectoryStore final : public ObjectStore {
 public:
  DirectoryStore(Fd root, std::string draft_prefix)
      : root_(std::move(root)), draft_prefix_(std::move(draft_prefix)) {}

  Result<std::unique_ptr<Draft>> draft() override {
    std::string path = concat(drafts_folder, "/", draft_prefix_, random_hex(16));
    DSEC_ASSIGN(Fd file, open_at(root_.get(), path, O_WRONLY | O_CREAT | O_EXCL, 0644));
    return std::make_unique<FileDraft>(root_.get(), std::move(path), std::move(file));
  }

  Result<std::unique_ptr<Object>> open(const std::string& key) override {
    auto opened = open_at(root_.get(), key, O_RDONLY);
    if (failed_with(opened, ENOENT)) return nullptr;
    DSEC_ASSIGN(Fd file, std::move(opened));
    struct stat status{};
    DSEC_TRY(DSEC_SYS("stat", fstat(file.get(), &status)));
    return std::make_unique<FileObject>(std::move(file), status.st_size);
  }

 private:
  Fd root_;
  std::string draft_prefix_;
};

}  // namespace

Result<std::unique_ptr<ObjectStore>> open_directory_store(const std::string& path,
                                                          const std::string& writer) {
  DSEC_TRY(make_dir(AT_FDCWD, path, 0700));
  DSEC_ASSIGN(Fd root, open_dir(AT_FDCWD, path));
  DSEC_TRY(make_dir(root.get(), drafts_folder));
  std::string draft_prefix = writer + "-";
  DSEC_ASSIGN(const auto drafts, list_names(root.get(), drafts_folder));
  for (const std::string& name : drafts) {
    if (!name.starts_with(draft_prefix)) continue;
    const std::string draft = concat(drafts_folder, "/", name);
    DSEC_TRY(DSEC_SYS("remove " + quote(draft), unlinkat(root.get(), draft.c_str(), 0)));
  }
  return std::make_unique<DirectoryStore>(std::move(root), std::move(draft_prefix));
}

}  // namespace dsec::layers
