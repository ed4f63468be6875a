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

  Result<std::optional<std::string>> get(const std::string& key) override {
    auto bytes = read_file(root_.get(), key, GiB);
    if (failed_with(bytes, ENOENT)) return std::nullopt;
    return bytes;
  }

  Result<> put(const std::string& key, std::string_view bytes, IfPresent if_present) override {
    DSEC_ASSIGN(const auto file, draft());
    DSEC_TRY(file->append(bytes));
    return file->publish(key, if_present);
  }

  Result<std::optional<uint64_t>> size_of(const std::string& key) override {
    struct stat status{};
    const auto found = DSEC_SYS("stat", fstatat(root_.get(), key.c_str(), &status, 0));
    if (failed_with(found, ENOENT)) return std::nullopt;
    DSEC_TRY(found);
    return status.st_size;
  }

  Result<std::vector<Listed>> list(const std::string& folder) override {
    std::vector<Listed> found;
    const auto names = list_names(root_.get(), folder);
    if (failed_with(names, ENOENT)) return found;
    DSEC_TRY(names);
    for (const std::string& name : *names) {
      struct stat status{};
      const std::string key = concat(folder, "/", name);
      const auto present = DSEC_SYS("stat", fstatat(root_.get(), key.c_str(), &status, 0));
      if (failed_with(present, ENOENT)) continue;
      DSEC_TRY(present);
      found.push_back(
          {name, static_cast<uint64_t>(status.st_size), static_cast<double>(status.st_mtim.tv_sec),
           concat(status.st_ino, "-", status.st_mtim.tv_sec, "-", status.st_mtim.tv_nsec)});
    }
    return found;
  }

  Result<> remove(const std::string& key) override {
    const auto removed = DSEC_SYS("remove " + quote(key), unlinkat(root_.get(), key.c_str(), 0));
    if (!failed_with(removed, ENOENT)) DSEC_TRY(removed);
    return {};
  }

  Result<> remove_drafts_of(const std::string& writer) override {
    DSEC_ASSIGN(const auto drafts, list_names(root_.get(), drafts_folder));
    for (const std::string& name : drafts) {
      if (name.starts_with(writer + "-")) DSEC_TRY(remove(concat(drafts_folder, "/", name)));
    }
    return {};
  }

  double settle_seconds() const override { return 0; }

 private:
  Fd root_;
  std::string draft_prefix_;
};

}  // namespace

Result<std::unique_ptr<ObjectStore>> open_store(const StoreOptions& options) {
  DSEC_TRY(make_dir(AT_FDCWD, options.location, 0700));
  DSEC_ASSIGN(Fd root, open_dir(AT_FDCWD, options.location));
  DSEC_TRY(make_dir(root.get(), drafts_folder));
  auto store = std::make_unique<DirectoryStore>(std::move(root), options.writer + "-");
  if (!options.writer.empty()) DSEC_TRY(store->remove_drafts_of(options.writer));
  return store;
}

}  // namespace dsec::layers
