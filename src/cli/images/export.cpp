#include "cli/images/export.h"

#include <filesystem>

#include "base/defer.h"
#include "base/file.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"
#include "cli/connection.h"
#include "cli/copy/counted_source.h"
#include "cli/output.h"
#include "cli/signal_guard.h"

namespace dsec::cli {
namespace {

namespace fs = std::filesystem;

Result<> write_archive(const std::string& name, int fd) {
  if (isatty(fd) == 1) return invalid_request("export will not write a tar to a terminal");
  DSEC_ASSIGN(Client client, connect());
  CallLoop loop;
  DSEC_ASSIGN(const std::string image, find_image(client, name));
  StatusLine status("exporting " + name);
  DSEC_ASSIGN(const auto tar, loop.wait(client.images().export_archive(me, image)));
  CountedSource counted(*tar, status, "exporting " + name);
  std::string buffer(256 * KiB, '\0');
  for (;;) {
    DSEC_ASSIGN(const size_t count, loop.wait(counted.read(buffer)));
    if (count == 0) return {};
    DSEC_TRY(write_out(fd, {buffer.data(), count}));
  }
}

Result<> replace_with_archive(const std::string& name, const std::string& file) {
  const std::string action = "write " + quote(file);
  std::error_code error;
  const fs::path target = fs::weakly_canonical(file, error);
  if (error) return system_failure(action, error.value());
  const fs::path temporary = target.parent_path() / (".dsec-" + random_hex(16));
  DSEC_ASSIGN(const auto signals, SignalGuard::start());
  auto discard = [&] { unlink(temporary.c_str()); };
  const auto discard_on_exit = signals->before_exit(discard);
  const Defer discard_on_return([&] { discard(); });
  DSEC_ASSIGN(
      const Fd out,
      DSEC_SYS_FD(action, open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)));
  DSEC_TRY(write_archive(name, out.get()));
  DSEC_TRY(DSEC_SYS(action, rename(temporary.c_str(), target.c_str())));
  return {};
}

}  // namespace

Result<int> run_image_export(const ImageExportOptions& options) {
  if (options.name.empty() || options.file.empty()) {
    return invalid_request("export takes a NAME and a FILE, and neither may be empty");
  }
  std::error_code absent;
  if (options.file == "-") {
    DSEC_TRY(write_archive(options.name, STDOUT_FILENO));
  } else if (fs::exists(options.file, absent) && !fs::is_regular_file(options.file, absent)) {
    DSEC_ASSIGN(const Fd pipe, open_at(AT_FDCWD, options.file, O_WRONLY | O_NOCTTY));
    DSEC_TRY(write_archive(options.name, pipe.get()));
  } else {
    DSEC_TRY(replace_with_archive(options.name, options.file));
  }
  return 0;
}

}  // namespace dsec::cli
