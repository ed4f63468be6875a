// Which of its limits a cell has met.

#include <sys/statvfs.h>

#include "backends/container/cells.h"
#include "base/text.h"

namespace dsec::backends {
namespace {

// ext4 refuses a write while a little is still free.
constexpr uint64_t full_below_bytes = 256 * KiB;

}  // namespace

LimitsHit Cells::limits_hit(const std::string& cell) const {
  auto read = [&](std::string_view controller, const std::string& file) {
    return cgroups_.read_control(cell, controller, file).value_or("");
  };
  auto counter = [](std::string_view lines, std::string_view key) {
    return static_cast<int64_t>(find_counter(lines, key).value_or(0));
  };
  auto was_reached = [&](const std::string& failures) {
    return parse_number<uint64_t>(trim(read("memory", failures))).value_or(0) > 0;
  };
  LimitsHit hit = {.refused_forks = counter(read("pids", "pids.events"), "max")};

  // Kills by the host are counted in the same place, so none counts before the limit was reached.
  if (const std::string v2 = read("memory", "memory.events"); !v2.empty()) {
    if (counter(v2, "oom") > 0) hit.memory_kills = counter(v2, "oom_kill");
  } else if (was_reached("memory.failcnt") || was_reached("memory.memsw.failcnt")) {
    hit.memory_kills = counter(read("memory", "memory.oom_control"), "oom_kill");
  }

  best_effort(keeper_.visit([&] {
    struct statvfs disk = {};
    hit.disk_is_full = statvfs(jail::ScratchDisks::overlay_dir(cell).c_str(), &disk) == 0 &&
                       (disk.f_bavail * disk.f_frsize < full_below_bytes || disk.f_favail == 0);
    return Result<>();
  }));
  return hit;
}

}  // namespace dsec::backends
