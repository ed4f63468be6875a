#include "backends/fncall/call_files.h"

#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <set>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/ids.h"
#include "layers/positioned_io.h"
#include "starter/protocol.h"

namespace dsec::backends {
namespace {

constexpr uint64_t most_fetched_bytes = 64 * MiB;
constexpr uint64_t most_compiled_bytes = 256 * MiB;
constexpr size_t most_compiled_names = 20'000;

Result<Fd> open_in(const Fd& root, std::string_view path, int flags, mode_t mode = 0) {
  const std::string whole =
      path.starts_with('/') ? std::string(path) : concat(starter::workdir, "/", path);
  return open_resolved(root.get(), whole, flags | O_NONBLOCK | O_NOCTTY,
                       RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_XDEV, mode);
}

bool is_about_the_path(const Error& error) {
  const std::set<int> numbers = {ENOENT, ENOTDIR, EISDIR, ELOOP,  EXDEV,
                                 ENXIO,  EACCES,  EEXIST, EINVAL, ENAMETOOLONG};
  return numbers.contains(error.system_errno);
}

Result<> make_parents_in(const Fd& root, std::string_view path) {
  size_t start = 0;
  for (size_t slash = path.find('/', 1); slash != std::string_view::npos;
       slash = path.find('/', slash + 1)) {
    const std::string_view above = path.substr(0, std::exchange(start, slash + 1));
    const std::string name(path.substr(above.size(), slash - above.size()));
    if (open_in(root, path.substr(0, slash), O_RDONLY | O_DIRECTORY)) continue;
    const bool is_top = name.starts_with('/');
    DSEC_ASSIGN(const Fd parent, open_in(root, is_top ? "/" : above, O_RDONLY | O_DIRECTORY));
    DSEC_TRY(make_dir(parent.get(), name.substr(is_top ? 1 : 0)));
    DSEC_TRY(jail::give_to_sandbox_root(parent.get(), name.substr(is_top ? 1 : 0)));
  }
  return {};
}

Result<> place_file(const Fd& root, const StepFile& file) {
  auto create = [&] { return open_in(root, file.path, O_WRONLY | O_CREAT | O_TRUNC, 0644); };
  Result<Fd> made = create();
  if (failed_with(made, ENOENT)) {
    DSEC_TRY(make_parents_in(root, file.path));
    made = create();
  }
  DSEC_ASSIGN(const Fd opened, std::move(made));
  DSEC_TRY(DSEC_SYS("chown", fchown(opened.get(), jail::sandbox_root, jail::sandbox_root)));
  if (file.is_executable) DSEC_TRY(DSEC_SYS("chmod", fchmod(opened.get(), 0755)));
  return write_all(opened.get(), file.content);
}

Failure too_much(std::string_view what, uint64_t limit) {
  return caused_by(Cause::sandbox, quota_exceeded(concat(what, " pass ", limit)));
}

// Reads into `outputs` within a bound on their sum.
class Collector {
 public:
  Collector(std::string_view what, uint64_t limit) : what_(what), limit_(limit) {}

  Result<> add_if_regular(const Fd& file, const std::string& path) {
    struct stat status{};
    DSEC_TRY(DSEC_SYS("stat", fstat(file.get(), &status)));
    if (!S_ISREG(status.st_mode)) return {};
    if (std::cmp_greater(status.st_size, limit_ - used_)) return too_much(what_, limit_);
    used_ += status.st_size;
    std::string content(status.st_size, '\0');
    DSEC_ASSIGN(const size_t count, layers::read_at(file.get(), 0, content));
    content.resize(count);
    outputs.push_back({path, std::move(content), (status.st_mode & S_IXUSR) != 0});
    return {};
  }

  std::vector<StepOutput> outputs;

 private:
  std::string_view what_;
  uint64_t limit_;
  uint64_t used_ = 0;
};

}  // namespace

Result<> place_files(const Fd& root, std::span<const StepFile> files) {
  for (const StepFile& file : files) {
    const Result<> placed = place_file(root, file);
    if (placed) continue;
    const std::string message =
        concat("cannot place the file ", quote(file.path), ": ", placed.error().message);
    return is_about_the_path(placed.error()) ? invalid_request(message) : platform_fault(message);
  }
  return {};
}

Result<std::vector<StepOutput>> fetch_files(const Fd& root, std::span<const std::string> paths) {
  Collector found("the bytes of fetch_files", most_fetched_bytes);
  for (const std::string& path : paths) {
    const Result<Fd> file = open_in(root, path, O_RDONLY);
    if (!file && is_about_the_path(file.error())) continue;
    if (!file) return Failure(file.error());
    DSEC_TRY(found.add_if_regular(*file, path));
  }
  return std::move(found.outputs);
}

Result<std::vector<StepOutput>> find_new_files(const Fd& root, std::span<const StepFile> placed) {
  std::set<std::string_view> old;
  for (const StepFile& file : placed) old.insert(file.path);
  Collector found("the bytes that the compiler made", most_compiled_bytes);
  std::vector<std::string> paths = {""};
  for (size_t next = 0; next < paths.size(); ++next) {
    const std::string path = paths[next];
    if (old.contains(path)) continue;
    const Result<Fd> entry = open_in(root, path, O_RDONLY | O_NOFOLLOW);
    if (!entry && is_about_the_path(entry.error())) continue;
    if (!entry) return Failure(entry.error());
    DSEC_TRY(found.add_if_regular(*entry, path));
    const Result<std::vector<std::string>> names = list_names(entry->get(), ".");
    if (failed_with(names, ENOTDIR)) continue;
    DSEC_TRY(names);
    if (paths.size() + names->size() > most_compiled_names)
      return too_much("the files that the compiler made", most_compiled_names);
    for (const std::string& name : *names)
      paths.push_back(concat(path, path.empty() ? "" : "/", name));
  }
  return std::move(found.outputs);
}

Result<Fd> make_memory_file(std::string_view bytes) {
  DSEC_ASSIGN(Fd file, DSEC_SYS_FD("memfd_create", memfd_create("input", MFD_CLOEXEC)));
  if (bytes.empty()) return file;
  DSEC_TRY(write_all(file.get(), bytes));
  DSEC_TRY(DSEC_SYS("seek", lseek(file.get(), 0, SEEK_SET)));
  return file;
}

}  // namespace dsec::backends
