// What a cell uses, and what the host has left.

#include <sys/statvfs.h>

#include "backends/container/cells.h"
#include "base/file.h"
#include "base/text.h"
#include "jail/host_pids.h"

namespace dsec::backends {
namespace {

// memory.stat is slow to make, and below this its details decide nothing.
constexpr uint64_t least_bytes_to_itemise = 4 * MiB;

// A limit on any cgroup above the server's tree, such as a login's or a pod's, holds for it too.
void narrow_pids(const jail::CgroupTree& cgroups, HostResources& host) {
  for (std::string above = ".";; above += "/..") {
    const Result<std::string> text = cgroups.read_control(above, "pids", "pids.max");
    if (!text) return;
    std::optional<int64_t> limit = parse_number<int64_t>(trim(*text));
    if (!limit) continue;
    // The tree's own is 15/16 of what there was at the start, which may have been raised since.
    if (above == ".") *limit += *limit / 15;
    const std::string used = cgroups.read_control(above, "pids", "pids.current").value_or("");
    host.pids = std::min(host.pids, *limit);
    host.free_pids =
        std::min(host.free_pids, *limit - parse_number<int64_t>(trim(used)).value_or(0));
  }
}

}  // namespace

Result<SandboxUsage> Cells::usage(const std::string& cell, bool in_full) const {
  DSEC_ASSIGN(const jail::MemoryCgroup memory, cgroups_.memory_of(cell));
  DSEC_ASSIGN(const uint64_t used, memory.used_bytes());
  DSEC_ASSIGN(const std::string cpu, read_file(cgroups_.v2(), cell + "/cpu.stat"));
  SandboxUsage usage = {
      .cpu_seconds = static_cast<double>(find_counter(cpu, "usage_usec").value_or(0)) / 1e6,
      .memory_bytes = static_cast<int64_t>(used)};
  if (in_full || used >= least_bytes_to_itemise)
    usage.cache_bytes = static_cast<int64_t>(std::min(memory.cache_bytes(), used));
  if (!in_full) return usage;

  usage.swapped_bytes = static_cast<int64_t>(memory.swapped_bytes());
  DSEC_ASSIGN(const std::string pids, cgroups_.read_control(cell, "pids", "pids.current"));
  usage.pids = parse_number<int64_t>(trim(pids)).value_or(0);
  if (const std::optional<uint64_t> watched = soft_limits_.used_bytes(cell)) {
    usage.disk_bytes = static_cast<int64_t>(*watched);
    return usage;
  }
  DSEC_TRY(keeper_.visit([&] {
    struct statvfs disk = {};
    if (statvfs(jail::ScratchDisks::overlay_dir(cell).c_str(), &disk) == 0)
      usage.disk_bytes = static_cast<int64_t>((disk.f_blocks - disk.f_bfree) * disk.f_frsize);
    return Result<>();
  }));
  return usage;
}

Result<HostResources> Cells::host_resources() const {
  DSEC_ASSIGN(const std::string meminfo, read_file(AT_FDCWD, "/proc/meminfo"));
  DSEC_ASSIGN(const jail::MemoryCgroup tree, cgroups_.memory_of("."));
  const jail::MemoryCgroup::Allowance memory =
      tree.narrow({.total_bytes = find_counter(meminfo, "MemTotal:").value_or(0) * KiB,
                   .available_bytes = find_counter(meminfo, "MemAvailable:").value_or(0) * KiB});
  DSEC_ASSIGN(const jail::HostPids pids, jail::read_host_pids());
  HostResources host = {.memory_bytes = static_cast<int64_t>(memory.total_bytes),
                        .available_bytes = static_cast<int64_t>(memory.available_bytes),
                        .pids = pids.total,
                        .free_pids = pids.total - pids.used};
  narrow_pids(cgroups_, host);
  return host;
}

}  // namespace dsec::backends
