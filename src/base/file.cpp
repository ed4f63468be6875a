#include "base/file.h"

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdio>
#include <memory>

#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec {
namespace {

template <class T>
Result<T> naming(const std::string& path, Result<T> result) {
  if (!result) return with_context(std::move(result.error()), quote(path));
  return result;
}

}  // namespace

Result<Fd> open_at(int dir, const std::string& path, int flags, mode_t mode) {
  return naming(path, DSEC_SYS_FD("open", openat(dir, path.c_str(), flags | O_CLOEXEC, mode)));
}

Result<Fd> open_dir(int dir, const std::string& path) {
  return open_at(dir, path, O_RDONLY | O_DIRECTORY);
}

Result<Fd> open_resolved(int dir, const std::string& path, int flags, uint64_t resolve,
                         mode_t mode) {
  const open_how how = {
      .flags = static_cast<uint64_t>(flags | O_CLOEXEC), .mode = mode, .resolve = resolve};
  // A rename anywhere on the host can fail a confined lookup of "..", which asks for a retry.
  for (int retries = 16;; --retries) {
    auto file = DSEC_SYS_FD("open", syscall(SYS_openat2, dir, path.c_str(), &how, sizeof how));
    if (retries == 0 || !failed_with(file, EAGAIN)) return naming(path, std::move(file));
  }
}

Result<> make_dir(int dir, const std::string& path, mode_t mode) {
  const auto made = DSEC_SYS("mkdir", mkdirat(dir, path.c_str(), mode));
  if (!failed_with(made, EEXIST)) DSEC_TRY(naming(path, made));
  return {};
}

Result<std::vector<std::string>> list_names(int dir, const std::string& path, int type) {
  DSEC_ASSIGN(Fd opened, open_dir(dir, path));
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(opened.get()), closedir);
  if (!stream) return system_failure("fdopendir", errno);
  opened.release();
  std::vector<std::string> names;
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (type != 0 && entry->d_type != type) continue;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (const int error = errno; error != 0) return system_failure("list " + quote(path), error);
  return names;
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    DSEC_ASSIGN(const ssize_t written, DSEC_SYS("write", write(fd, bytes.data(), bytes.size())));
    bytes.remove_prefix(written);
  }
  return {};
}

Result<std::string> read_all(int fd, size_t limit) {
  std::string bytes;
  std::array<char, 8192> block;
  for (;;) {
    DSEC_ASSIGN(const ssize_t count, DSEC_SYS("read", read(fd, block.data(), block.size())));
    if (count == 0) return bytes;
    bytes.append(block.data(), count);
    if (bytes.size() > limit) return system_failure(concat("read over ", limit, " bytes"), EFBIG);
  }
}

Result<std::string> read_file(int dir, const std::string& path, size_t limit) {
  DSEC_ASSIGN(const Fd file, open_at(dir, path, O_RDONLY));
  return naming(path, read_all(file.get(), limit));
}

Result<> write_control(int dir, const std::string& path, std::string_view value) {
  DSEC_ASSIGN(const Fd file, open_at(dir, path, O_WRONLY));
  return naming(path, write_all(file.get(), value));
}

Result<> write_file(int dir, const std::string& path, std::string_view bytes, mode_t mode) {
  DSEC_ASSIGN(const Fd file, open_at(dir, path, O_WRONLY | O_CREAT | O_TRUNC, mode));
  return naming(path, write_all(file.get(), bytes));
}

Result<> replace_file(int dir, const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string draft = concat(path, ".", random_hex(8));
  DSEC_ASSIGN(const Fd file, open_at(dir, draft, O_WRONLY | O_CREAT | O_EXCL, mode));
  auto publish = [&]() -> Result<> {
    DSEC_TRY(write_all(file.get(), bytes));
    DSEC_TRY(DSEC_SYS("fsync", fsync(file.get())));
    DSEC_TRY(DSEC_SYS("rename", renameat(dir, draft.c_str(), dir, path.c_str())));
    return {};
  };
  Result<> published = publish();
  if (!published) unlinkat(dir, draft.c_str(), 0);
  return naming(path, std::move(published));
}

std::string path_of(int fd) { return concat("/proc/self/fd/", fd); }

}  // namespace dsec
