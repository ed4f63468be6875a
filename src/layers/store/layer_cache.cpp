#include "layers/store/layer_cache.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"
#include "json/json.h"
#include "layers/job_pool.h"

namespace dsec::layers {
namespace {

constexpr size_t name_digits = 24;

struct Seal {
  int64_t format = 1;
  std::string layer;
  int64_t metadata_size = 0;
  int64_t data_size = 0;

  bool operator==(const Seal&) const = default;

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("layer", self.layer);
    visit("metadata_size", self.metadata_size);
    visit("data_size", self.data_size);
  }
};

std::string metadata_in(const std::string& folder) { return folder + "/metadata"; }
std::string data_in(const std::string& folder) { return folder + "/data"; }
std::string seal_in(const std::string& folder) { return folder + "/seal.json"; }

bool is_ours(std::string_view name) {
  return name.size() == name_digits &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void remove_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::remove_all(folder, error);
  if (error) log_warning(concat("cannot remove ", quote(folder), ": ", error.message()));
}

Result<int64_t> size_of(const std::string& path) {
  struct stat status{};
  DSEC_TRY(DSEC_SYS("stat " + quote(path), stat(path.c_str(), &status)));
  return status.st_size;
}

Result<Seal> describe(const std::string& folder, const std::string& digest) {
  Seal seal = {.layer = digest};
  DSEC_ASSIGN(seal.metadata_size, size_of(metadata_in(folder)));
  DSEC_ASSIGN(seal.data_size, size_of(data_in(folder)));
  return seal;
}

// The seal itself needs no sync: if it is lost or torn, the copy is only made again.
Result<> write_seal(const std::string& folder, const Seal& seal) {
  for (const std::string& path : {metadata_in(folder), data_in(folder)}) {
    DSEC_ASSIGN(const Fd file, open_at(AT_FDCWD, path, O_RDONLY));
    DSEC_TRY(DSEC_SYS("fsync", fsync(file.get())));
  }
  return write_file(AT_FDCWD, seal_in(folder), json::dump(seal));
}

std::optional<Seal> read_true_seal(const std::string& folder) {
  auto seal = json::parse<Seal>(read_file(AT_FDCWD, seal_in(folder)).value_or(""));
  if (!seal || describe(folder, seal->layer) != *seal) return std::nullopt;
  return std::move(*seal);
}

}  // namespace

LayerCache::Draft::~Draft() {
  if (!folder_.empty()) remove_folder(folder_);
}

LayerCache::LayerCache(std::string dir)
    : dir_(std::move(dir)), housekeeper_(std::make_shared<JobPool>(1)) {}

Result<std::vector<LocalCopy>> LayerCache::recover() {
  DSEC_TRY(make_dir(AT_FDCWD, dir_, 0700));
  DSEC_ASSIGN(const auto names, list_names(AT_FDCWD, dir_));
  std::vector<LocalCopy> whole;
  const std::lock_guard lock(mutex_);
  for (const std::string& name : names) {
    if (!is_ours(name)) continue;
    const std::string folder = concat(dir_, "/", name);
    const std::optional<Seal> seal = read_true_seal(folder);
    if (seal && !copies_.contains(seal->layer)) {
      whole.push_back(track(folder, seal->layer, seal->data_size > 0));
    } else {
      remove_folder(folder);
    }
  }
  return whole;
}

LocalCopy LayerCache::find(const std::string& digest) {
  const std::lock_guard lock(mutex_);
  const auto found = copies_.find(digest);
  return found == copies_.end() ? nullptr : found->second.lock();
}

Result<std::unique_ptr<LayerCache::Draft>> LayerCache::draft() {
  auto draft = std::make_unique<Draft>(concat(dir_, "/", random_hex(name_digits)));
  constexpr int flags = O_WRONLY | O_CREAT | O_EXCL;
  DSEC_TRY(make_dir(AT_FDCWD, draft->folder_, 0700));
  DSEC_ASSIGN(draft->metadata_, open_at(AT_FDCWD, metadata_in(draft->folder_), flags, 0600));
  DSEC_ASSIGN(draft->data_, open_at(AT_FDCWD, data_in(draft->folder_), flags, 0600));
  return draft;
}

Result<LocalCopy> LayerCache::keep(Draft& draft, const std::string& digest) {
  DSEC_ASSIGN(const Seal seal, describe(draft.folder_, digest));
  const std::lock_guard lock(mutex_);
  std::erase_if(copies_, [](const auto& copy) { return copy.second.expired(); });
  if (LocalCopy existing = copies_[digest].lock()) return existing;
  const std::string folder = std::exchange(draft.folder_, {});
  housekeeper_->post([folder, seal] {
    const Result<> sealed = write_seal(folder, seal);
    if (!sealed) log_warning(concat("cannot sync ", quote(folder), ": ", sealed.error().message));
  });
  return track(folder, digest, seal.data_size > 0);
}

Result<Fd> LayerCache::scratch_file() {
  // Not every file system has O_TMPFILE. If the name outlives a crash, recover() removes it.
  const std::string path = concat(dir_, "/", random_hex(name_digits));
  DSEC_ASSIGN(Fd file, open_at(AT_FDCWD, path, O_RDWR | O_CREAT | O_EXCL, 0600));
  DSEC_TRY(DSEC_SYS("unlink", unlink(path.c_str())));
  return file;
}

void LayerCache::after_removals(const std::function<void()>& done) {
  if (!housekeeper_->post(done)) done();
}

void LayerCache::close() { housekeeper_->close(); }

LocalCopy LayerCache::track(const std::string& folder, const std::string& digest, bool has_data) {
  struct Owner {
    LocalLayer layer;
    std::string folder;
    std::shared_ptr<JobPool> housekeeper;

    // The last holder may be an event loop, which must not wait for the disk.
    ~Owner() {
      housekeeper->post([doomed = folder] { remove_folder(doomed); });
    }
  };
  const LocalLayer layer = {.digest = digest,
                            .metadata_path = metadata_in(folder),
                            .data_path = has_data ? data_in(folder) : ""};
  const auto owner = std::make_shared<const Owner>(layer, folder, housekeeper_);
  LocalCopy copy(owner, &owner->layer);
  copies_[digest] = copy;
  return copy;
}

}  // namespace dsec::layers
