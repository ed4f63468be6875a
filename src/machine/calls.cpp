#include "machine/calls.h"

#include <poll.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/text.h"
#include "jail/cgroup_dir.h"
#include "jail/freezer.h"
#include "machine/disk_export.h"
#include "machine/layout.h"
#include "machine/link.h"
#include "wire/machine.h"

namespace dsec::machine {
namespace {

using wire::FrameType;

// ext4 refuses a write while a little is still free.
constexpr uint64_t full_below_bytes = 256 * KiB;

std::string sandbox_cgroup() { return concat(cgroup_root, "/", tree_name, "/", cell_name); }

// With those that it has made for itself, as Docker does.
Result<std::vector<std::string>> workload_cgroups() {
  DSEC_ASSIGN(auto paths, jail::cgroup_children(AT_FDCWD, cgroup_root));
  for (std::string& path : paths)
    path = path == tree_name ? sandbox_cgroup() : concat(cgroup_root, "/", path);
  return paths;
}

Result<> freeze_workload(int socket) {
  // The node hangs up when it gives up, and then has all of them thawed.
  const std::function<Result<>()> is_wanted = [&] {
    pollfd caller = {.fd = socket, .events = POLLRDHUP};
    return poll(&caller, 1, 0) > 0 ? platform_fault("the node gave up") : Result<>();
  };
  DSEC_ASSIGN(const auto paths, workload_cgroups());
  for (const std::string& path : paths) {
    jail::Freezer freezer;
    DSEC_TRY(is_wanted());
    DSEC_TRY(freezer.freeze(AT_FDCWD, path, is_wanted));
    freezer.leave_frozen();
  }
  return {};
}

Result<> wake_workload(wire::BlockingLink& link) {
  DSEC_TRY(take_time_and_seed(link));
  DSEC_ASSIGN(const auto paths, workload_cgroups());
  for (const std::string& path : paths) DSEC_TRY(jail::Freezer::thaw(AT_FDCWD, path));
  return {};
}

wire::MachineGauge measure() {
  auto text_of = [](const char* file) {
    return read_file(AT_FDCWD, concat(sandbox_cgroup(), "/", file)).value_or("");
  };
  auto count = [&](const char* file, const char* key) {
    return static_cast<int64_t>(find_counter(text_of(file), key).value_or(0));
  };
  wire::MachineGauge gauge = {
      .memory_kills = count("memory.events", "oom_kill"),
      .refused_forks = count("pids.events", "max"),
      .pids = parse_number<int64_t>(trim(text_of("pids.current"))).value_or(0)};
  if (struct statvfs disk = {}; statvfs(scratch_dir, &disk) == 0) {
    gauge.disk_bytes = static_cast<int64_t>((disk.f_blocks - disk.f_bfree) * disk.f_frsize);
    gauge.disk_is_full = disk.f_bavail * disk.f_frsize < full_below_bytes || disk.f_favail == 0;
  }
  return gauge;
}

Result<> answer(wire::BlockingLink& link, FrameType type) {
  if (type == FrameType::gauge) return link.send(FrameType::ok, wire::encode(measure()));
  if (type == FrameType::read_disk) {
    DSEC_ASSIGN(const Fd changes, open_dir(AT_FDCWD, changes_dir));
    return export_disk(changes, link);
  }
  if (type != FrameType::freeze && type != FrameType::wake) return unknown_call(type);
  DSEC_TRY(type == FrameType::freeze ? freeze_workload(link.fd()) : wake_workload(link));
  return link.send(FrameType::ok);
}

}  // namespace

Result<Fd> start_call(const Result<>& started) {
  return start_answering([&](wire::BlockingLink& link, FrameType type) {
    return started ? answer(link, type) : started;
  });
}

}  // namespace dsec::machine
