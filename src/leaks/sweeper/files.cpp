#include "leaks/sweeper/files.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

#include "base/file.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"
#include "leaks/rules/scope.h"

namespace dsec::leaks {
namespace {

bool means_absent(int error_number) { return error_number == ENOENT || error_number == ENOTDIR; }

struct OpenFile {
  Fd fd;
  size_t size = 0;
};

Result<OpenFile> open_regular(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) {
    if (means_absent(errno)) return OpenFile();
    return system_failure("read " + quote(path), errno);
  }
  if (!S_ISREG(status.st_mode)) return invalid_request(quote(path) + " is not a regular file");
  DSEC_ASSIGN(Fd fd, open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK));
  return OpenFile{std::move(fd), static_cast<size_t>(status.st_size)};
}

Result<std::string> read_up_to(const OpenFile& file, const std::string& path, size_t most) {
  std::string bytes(std::min(file.size, most), '\0');
  size_t filled = 0;
  while (filled < bytes.size()) {
    DSEC_ASSIGN(const size_t count,
                DSEC_SYS("read " + quote(path),
                         read(file.fd.get(), &bytes[filled], bytes.size() - filled)));
    if (count == 0) break;
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

}  // namespace

bool is_machines_fault(const Error& error) {
  return error.system_errno == EIO || error.system_errno == ENOMEM;
}

Result<std::vector<DirectoryEntry>> list_directory(const std::string& path) {
  std::vector<DirectoryEntry> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir((path + "/").c_str()), closedir);
  if (!directory && means_absent(errno)) return entries;
  if (!directory) return system_failure("list " + quote(path), errno);
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(directory.get());
    if (entry == nullptr && errno != 0) return system_failure("list " + quote(path), errno);
    if (entry == nullptr) break;
    const std::string name = entry->d_name;
    if (name == "." || name == "..") continue;
    struct stat status = {.st_mode = static_cast<mode_t>(DTTOIF(entry->d_type))};
    if (entry->d_type == DT_UNKNOWN) {
      fstatat(dirfd(directory.get()), name.c_str(), &status, AT_SYMLINK_NOFOLLOW);
    }
    entries.push_back(
        {name, concat(path, "/", name), S_ISDIR(status.st_mode), S_ISREG(status.st_mode)});
  }
  std::ranges::sort(entries, {}, &DirectoryEntry::name);
  return entries;
}

Result<std::vector<std::string>> files_beneath(const std::string& path) {
  std::vector<std::string> files;
  for (std::vector<std::string> ahead = {path}; !ahead.empty();) {
    DSEC_ASSIGN(std::vector<DirectoryEntry> entries, list_directory(ahead.back()));
    ahead.pop_back();
    for (DirectoryEntry& entry : entries) {
      (entry.is_directory ? ahead : files).push_back(std::move(entry.path));
    }
  }
  return files;
}

bool exists(const std::string& path) {
  struct stat status = {};
  return lstat(path.c_str(), &status) == 0;
}

bool is_link(const std::string& path) {
  struct stat status = {};
  return lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
}

std::optional<std::string> real_path(std::string_view from, std::string_view path) {
  const std::string whole = path.starts_with('/') ? std::string(path) : concat(from, "/", path);
  std::array<char, PATH_MAX> real{};
  if (realpath(whole.c_str(), real.data()) == nullptr) return std::nullopt;
  return real[1] == '\0' ? "" : real.data();
}

Result<std::string> read_start(const std::string& path, size_t most) {
  DSEC_ASSIGN(const OpenFile file, open_regular(path));
  return read_up_to(file, path, most);
}

Result<std::string> read_whole(const std::string& path, size_t limit) {
  DSEC_ASSIGN(const OpenFile file, open_regular(path));
  if (file.size > limit) {
    return invalid_request(concat(quote(path), " is larger than ", limit / MiB, " MiB"));
  }
  return read_up_to(file, path, limit);
}

Result<Mapping> Mapping::of(const std::string& path) {
  DSEC_ASSIGN(const OpenFile file, open_regular(path));
  Mapping mapping;
  if (file.size == 0) return mapping;
  const void* start = mmap(nullptr, file.size, PROT_READ, MAP_PRIVATE, file.fd.get(), 0);
  if (start == MAP_FAILED) return system_failure("map " + quote(path), errno);
  mapping.bytes_ = {static_cast<const char*>(start), file.size};
  return mapping;
}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

Draft::Draft(const std::string& directory)
    : directory_(directory + "/"), path_(concat(directory_, "tmp_", random_hex(16))) {}

Draft::~Draft() {
  if (file_.is_open()) unlink(path_.c_str());
}

Result<> Draft::append(std::string_view bytes) {
  if (pending_.size() + bytes.size() > MiB) DSEC_TRY(flush());
  if (bytes.size() > MiB) return write_all(file_.get(), bytes);
  pending_ += bytes;
  return {};
}

Result<> Draft::flush() {
  if (!file_.is_open()) {
    DSEC_ASSIGN(file_, open_at(AT_FDCWD, path_, O_WRONLY | O_CREAT | O_EXCL, 0600));
  }
  return write_all(file_.get(), std::exchange(pending_, {}));
}

Result<> Draft::publish(const std::string& path) {
  DSEC_TRY(flush());
  struct stat like = {};
  if (stat(path.c_str(), &like) != 0) {
    DSEC_TRY(DSEC_SYS("stat " + quote(directory_), stat(directory_.c_str(), &like)));
    like.st_mode = 0444;
  }
  const std::string what = "write " + quote(path);
  DSEC_TRY(DSEC_SYS(what, fchown(file_.get(), like.st_uid, like.st_gid)));
  DSEC_TRY(DSEC_SYS(what, fchmod(file_.get(), like.st_mode & 07777)));
  DSEC_TRY(DSEC_SYS(what, rename(path_.c_str(), path.c_str())));
  file_.reset();
  return {};
}

Result<> replace_contents(const std::string& path, std::string_view bytes) {
  Draft draft{std::string(parent_of(path))};
  DSEC_TRY(draft.append(bytes));
  return draft.publish(path);
}

}  // namespace dsec::leaks
