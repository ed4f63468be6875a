#include "layers/store/directory/store.h"

#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <mutex>
#include <thread>

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "layers/positioned_io.h"
#include "layers/store/directory/draft.h"
#include "layers/store/naming.h"

namespace dsec::layers::directory {
namespace {

constexpr auto first_answer_patience = std::chrono::seconds(5);

// Asks for no length, which another host may know better.
Result<std::string> read_range(int file, uint64_t offset, size_t count, size_t first_step) {
  std::string bytes;
  for (size_t step = first_step; bytes.size() < count; step = bytes.size()) {
    const size_t start = bytes.size();
    bytes.resize(start + std::min(step, count - start));
    DSEC_ASSIGN(const size_t read, read_at(file, offset + start, std::span(bytes).subspan(start)));
    if (start + read == bytes.size()) continue;
    bytes.resize(start + read);
    break;
  }
  return bytes;
}

// Keeps one descriptor, since on 3FS each open drops the file's cached pages.
class FileObject final : public ObjectStore::Object {
 public:
  FileObject(std::shared_ptr<const Root> root, std::string key, Fd file)
      : root_(std::move(root)),
        key_(std::move(key)),
        file_(std::make_shared<Fd>(std::move(file))) {}

  Result<std::string> read(uint64_t offset, size_t count) const override {
    DSEC_ASSIGN(auto bytes, read_if_present(offset, count, 16 * MiB));
    return std::move(bytes).value_or("");
  }

  Result<std::optional<std::string>> read_if_present(uint64_t offset, size_t count,
                                                     size_t first_step) const {
    for (int attempt = 1;; ++attempt) {
      auto bytes = read_range(file_.load()->get(), offset, count, first_step);
      if (bytes) return bytes;
      // A descriptor does not keep a file that another host removes or replaces.
      const bool is_stale = failed_with(bytes, ESTALE) || failed_with(bytes, ENOENT);
      if (attempt >= (is_stale ? stale_attempts : 2)) {
        return with_context(std::move(bytes.error()), quote(root_->path_to(key_)));
      }
      DSEC_ASSIGN(auto reopened, root_->open(key_));
      if (!reopened) return std::nullopt;
      file_ = std::make_shared<Fd>(std::move(*reopened));
    }
  }

 private:
  std::shared_ptr<const Root> root_;
  std::string key_;
  mutable std::atomic<std::shared_ptr<Fd>> file_;
};

// What NFS and libfuse call a removed file that is still open.
bool is_leftover(std::string_view name) {
  return name.starts_with(".nfs0") || name.starts_with(".fuse_hidden");
}

class DirectoryStore final : public ObjectStore {
 public:
  DirectoryStore(std::shared_ptr<const Root> root, const StoreOptions& options)
      : root_(std::move(root)), writer_(options.writer), must_exist_(options.must_exist) {}

  // Succeeds once, before this process has any draft.
  Result<> prepare() {
    const std::scoped_lock lock(preparing_);
    if (prepared_) return {};
    if (!must_exist_) {
      DSEC_TRY(make_dir(AT_FDCWD, root_->path(), 0700));
      DSEC_TRY(make_dir(AT_FDCWD, root_->path_to(drafts_folder)));
    }
    DSEC_TRY(root_->check_present());
    root_->type();
    if (!writer_.empty()) DSEC_TRY(remove_drafts_of(writer_));
    prepared_ = true;
    return {};
  }

  Result<std::unique_ptr<Draft>> draft() override {
    DSEC_TRY(prepare());
    return start_draft(root_, writer_);
  }

  Result<std::unique_ptr<Object>> open(const std::string& key) override {
    DSEC_TRY(check_key(key));
    DSEC_ASSIGN(auto file, root_->open(key));
    if (!file) return nullptr;
    return std::make_unique<FileObject>(root_, key, std::move(*file));
  }

  Result<std::optional<std::string>> get(const std::string& key) override {
    DSEC_TRY(check_key(key));
    DSEC_ASSIGN(auto file, root_->open(key));
    if (!file) return std::nullopt;
    const FileObject object(root_, key, std::move(*file));
    DSEC_ASSIGN(auto bytes, object.read_if_present(0, largest_small_object + 1, 16 * KiB));
    if (bytes && bytes->size() > largest_small_object) return system_failure(quote(key), EFBIG);
    return bytes;
  }

  Result<> put(const std::string& key, std::string_view bytes, IfPresent if_present) override {
    DSEC_ASSIGN(const auto file, draft());
    DSEC_TRY(file->append(bytes));
    return file->publish(key, if_present);
  }

  Result<std::optional<uint64_t>> size_of(const std::string& key) override {
    DSEC_TRY(check_key(key));
    DSEC_ASSIGN(const auto status, root_->status(key));
    if (!status) return std::nullopt;
    return status->st_size;
  }

  Result<std::vector<Listed>> list(const std::string& folder) override {
    DSEC_TRY(check_folder(folder));
    return list_any(folder);
  }

  Result<> remove(const std::string& key) override {
    DSEC_TRY(check_key(key));
    return remove_any(key);
  }

  Result<> remove_drafts_of(const std::string& writer) override {
    DSEC_ASSIGN(const auto drafts, list_any(std::string(drafts_folder)));
    for (const Listed& draft : drafts) {
      if (is_draft_of(draft.name, writer) || is_forgotten_draft(draft.name, draft.modified_at)) {
        DSEC_TRY(remove_any(concat(drafts_folder, "/", draft.name)));
      }
    }
    return {};
  }

  double settle_seconds() const override { return root_->settle_seconds(); }

 private:
  Result<std::vector<Listed>> list_any(const std::string& folder) const {
    std::vector<Listed> found;
    DSEC_ASSIGN(const auto opened, root_->open(folder));
    if (!opened) return found;
    DSEC_ASSIGN(const auto names, list_names(opened->get(), "."));
    for (const std::string& name : names) {
      if (!is_object_name(name) || is_leftover(name)) continue;
      DSEC_ASSIGN(const auto status, root_->status(concat(folder, "/", name)));
      if (!status || !S_ISREG(status->st_mode)) continue;
      const timespec time = status->st_mtim;
      found.push_back({name, static_cast<uint64_t>(status->st_size),
                       static_cast<double>(time.tv_sec),
                       concat(status->st_ino, "-", time.tv_sec, "-", time.tv_nsec)});
    }
    return found;
  }

  Result<> remove_any(const std::string& key) const {
    DSEC_ASSIGN(const auto present, root_->status(key));
    if (!present) return {};
    const std::string path = root_->path_to(key);
    const auto removed = DSEC_SYS("remove " + quote(path), unlink(path.c_str()));
    if (!failed_with(removed, ENOENT)) DSEC_TRY(removed);
    return {};
  }

  std::shared_ptr<const Root> root_;
  std::string writer_;
  bool must_exist_;
  std::mutex preparing_;
  bool prepared_ = false;
};

bool is_outage(const Error& error) {
  constexpr std::array outages{EIO,       ENOTCONN,     ESHUTDOWN, ETIMEDOUT,
                               EHOSTDOWN, ECONNABORTED, ESTALE};
  return std::ranges::find(outages, error.system_errno) != outages.end();
}

// A hard NFS mount whose server is away blocks a call for ever, so the call is left behind.
Result<> check_answers(const std::shared_ptr<const Root>& root) {
  std::packaged_task ask([root] {
    struct statfs about{};
    statfs(root->path().c_str(), &about);
  });
  const std::future<void> answer = ask.get_future();
  std::thread(std::move(ask)).detach();
  if (answer.wait_for(first_answer_patience) == std::future_status::ready) return {};
  return system_failure(quote(root->path()), ETIMEDOUT);
}

}  // namespace

Result<std::unique_ptr<ObjectStore>> open_store(const StoreOptions& options) {
  const auto root = std::make_shared<const Root>(std::filesystem::absolute(options.location));
  auto store = std::make_unique<DirectoryStore>(root, options);
  if (options.must_exist && options.writer.empty()) return store;
  Result<> prepared = check_answers(root);
  if (prepared) prepared = store->prepare();
  if (!prepared) {
    const bool is_unmounted = options.must_exist && prepared.error().system_errno == 0;
    if (!is_unmounted && !is_outage(prepared.error())) return Failure(prepared.error());
    log_warning("the store is down, but may come back: " + prepared.error().message);
  }
  return store;
}

}  // namespace dsec::layers::directory
