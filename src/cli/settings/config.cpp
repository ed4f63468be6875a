#include "cli/settings/config.h"

#include <sys/resource.h>

#include <algorithm>

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/settings/file.h"

namespace dsec::cli {

Result<Config> load_config(const std::string& path) {
  DSEC_ASSIGN(settings::File file, settings::File::read_valid(path));
  return std::move(file.config);
}

int64_t host_capacity() {
  // A sandbox with a command running has three descriptors, its files or ports a few more, and it
  // takes a few pids and megabytes.
  constexpr int64_t descriptors_each = 5;
  constexpr int64_t pids_each = 8;
  constexpr int64_t memory_each = 4 * MiB;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const std::string pid_max = read_file(AT_FDCWD, "/proc/sys/kernel/pid_max").value_or("");
  return std::min(
      {static_cast<int64_t>(std::min<rlim_t>(files.rlim_max, INT32_MAX)) / descriptors_each,
       parse_number<int64_t>(trim(pid_max)).value_or(32768) / pids_each,
       host_memory_bytes() / memory_each});
}

size_t body_memory_bytes(const Config& config) {
  return config.body_memory_mb > 0 ? config.body_memory_mb * MiB : host_memory_bytes() / 8;
}

}  // namespace dsec::cli
