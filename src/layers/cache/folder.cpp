#include "layers/cache/folder.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"
#include "json/json.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

constexpr size_t name_digits = 24;
constexpr std::string_view draft_prefix = "draft-";
constexpr std::string_view manifest_prefix = "manifest-";

struct Seal {
  int64_t format = 1;
  std::string layer;
  int64_t metadata_size = 0;
  int64_t data_size = 0;
  std::optional<int64_t> modified_ns;  // of the newer file; older seals lack it

  bool operator==(const Seal&) const = default;

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("layer", self.layer);
    visit("metadata_size", self.metadata_size);
    visit("data_size", self.data_size);
    visit("modified_ns", self.modified_ns);
  }
};

std::string seal_in(const Folder& folder) { return folder.path + "/seal.json"; }

bool is_ours(std::string_view name) {
  return name.size() == name_digits &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Result<struct stat> status_of(const std::string& path) {
  struct stat status{};
  DSEC_TRY(DSEC_SYS("stat " + quote(path), stat(path.c_str(), &status)));
  return status;
}

int64_t modified_ns(const struct stat& status) {
  return (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec;
}

Result<Seal> describe(const Folder& folder, const std::string& digest) {
  DSEC_ASSIGN(const struct stat metadata, status_of(folder.metadata()));
  DSEC_ASSIGN(const struct stat data, status_of(folder.data()));
  return Seal{.layer = digest,
              .metadata_size = metadata.st_size,
              .data_size = data.st_size,
              .modified_ns = std::max(modified_ns(metadata), modified_ns(data))};
}

std::optional<std::string> sealed_layer(const Folder& folder) {
  const auto seal = json::parse<Seal>(read_file(AT_FDCWD, seal_in(folder)).value_or(""));
  if (!seal || !is_digest(seal->layer)) return std::nullopt;
  Result<Seal> actual = describe(folder, seal->layer);
  if (actual && !seal->modified_ns) actual->modified_ns.reset();
  if (actual != *seal) return std::nullopt;
  return seal->layer;
}

std::optional<FoundCopy> examine(const Folder& folder) {
  const auto status = status_of(folder.path);
  const auto names = list_names(AT_FDCWD, folder.path);
  if (!status || !names) return std::nullopt;
  FoundCopy found = {.folder = folder, .used_at = static_cast<double>(status->st_mtim.tv_sec)};
  for (const std::string& name : *names) {
    if (!name.starts_with(manifest_prefix)) continue;
    found.digest = concat(digest_prefix, name.substr(manifest_prefix.size()));
    if (is_digest(found.digest)) return found;
  }
  const std::optional<std::string> digest = sealed_layer(folder);
  if (!digest) return std::nullopt;
  found.digest = *digest;
  found.whole = true;
  return found;
}

}  // namespace

Folder Folder::fresh(const std::string& cache_dir) {
  return {concat(cache_dir, "/", random_hex(name_digits))};
}

std::string Folder::manifest(std::string_view digest) const {
  return concat(path, "/", manifest_prefix, hex_of(digest));
}

uint64_t Folder::bytes_on_disk() const {
  uint64_t total = 0;
  for (const std::string& name : list_names(AT_FDCWD, path).value_or(std::vector<std::string>())) {
    if (const auto status = status_of(concat(path, "/", name))) total += status->st_blocks * 512;
  }
  return total;
}

Result<> Folder::sync() const {
  for (const std::string& file_path : {metadata(), data()}) {
    DSEC_ASSIGN(const Fd file, open_at(AT_FDCWD, file_path, O_RDONLY));
    DSEC_TRY(DSEC_SYS("fsync", fsync(file.get())));
    // EROFS reads past these pages, and keeps its own.
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  }
  return {};
}

// The seal itself needs no sync: if it is lost or torn, the copy is only made again.
Result<> Folder::seal(const std::string& digest) const {
  DSEC_ASSIGN(const Seal seal, describe(*this, digest));
  return write_file(AT_FDCWD, seal_in(*this), json::dump(seal));
}

void Folder::remove() const {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) log_warning(concat("cannot remove ", quote(path), ": ", error.message()));
}

Result<std::vector<FoundCopy>> find_copies(const std::string& cache_dir) {
  DSEC_ASSIGN(const auto names, list_names(AT_FDCWD, cache_dir));
  std::vector<FoundCopy> copies;
  for (const std::string& name : names) {
    if (!is_ours(name)) continue;
    const Folder folder = {concat(cache_dir, "/", name)};
    if (std::optional<FoundCopy> found = examine(folder)) {
      copies.push_back(std::move(*found));
    } else {
      folder.remove();
    }
  }
  return copies;
}

Result<std::unique_ptr<FolderDraft>> FolderDraft::make(const std::string& cache_dir, Owner owner) {
  const std::string_view prefix = owner == Owner::import ? draft_prefix : "";
  auto draft = std::make_unique<FolderDraft>(
      Folder{concat(cache_dir, "/", prefix, random_hex(name_digits))});
  constexpr int flags = O_RDWR | O_CREAT | O_EXCL;
  DSEC_TRY(make_dir(AT_FDCWD, draft->folder_.path, 0700));
  DSEC_ASSIGN(draft->metadata_, open_at(AT_FDCWD, draft->folder_.metadata(), flags, 0600));
  DSEC_ASSIGN(draft->data_, open_at(AT_FDCWD, draft->folder_.data(), flags, 0600));
  return draft;
}

Result<> prepare_cache_dir(const std::string& cache_dir) {
  DSEC_TRY(make_dir(AT_FDCWD, cache_dir, 0700));
  DSEC_ASSIGN(const auto names, list_names(AT_FDCWD, cache_dir));
  for (const std::string& name : names) {
    if (name.starts_with(draft_prefix)) Folder{concat(cache_dir, "/", name)}.remove();
  }
  return {};
}

Result<Fd> make_scratch_file(const std::string& cache_dir) {
  // Not every file system has O_TMPFILE. If the name outlives a crash, the next start removes it.
  const std::string path = concat(cache_dir, "/", draft_prefix, random_hex(name_digits));
  DSEC_ASSIGN(Fd file, open_at(AT_FDCWD, path, O_RDWR | O_CREAT | O_EXCL, 0600));
  DSEC_TRY(DSEC_SYS("unlink", unlink(path.c_str())));
  return file;
}

}  // namespace dsec::layers
