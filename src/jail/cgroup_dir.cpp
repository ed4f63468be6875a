#include "jail/cgroup_dir.h"

#include <dirent.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <thread>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"

namespace dsec::jail {
namespace {

// A process with many gigabytes, or dirty pages on a slow disk, takes a while to die.
constexpr int patience_seconds = 120;
constexpr int moment_ms = 100;

// The kernel gives ENODEV if the cgroup is removed after its path was looked up.
template <class T>
bool found_it_gone(const Result<T>& result) {
  return failed_with(result, ENOENT) || failed_with(result, ENODEV);
}

}  // namespace

Result<std::vector<pid_t>> cgroup_processes(int dir, const std::string& path) {
  std::vector<pid_t> pids;
  const Result<std::string> lines = read_file(dir, path + "/cgroup.procs");
  if (found_it_gone(lines)) return pids;
  DSEC_TRY(lines);
  for (const std::string_view line : split(*lines, '\n')) {
    if (const pid_t pid = parse_number<pid_t>(line).value_or(0); pid > 0) pids.push_back(pid);
  }
  return pids;
}

Result<std::vector<std::string>> cgroup_children(int dir, const std::string& path) {
  Result<std::vector<std::string>> names = list_names(dir, path, DT_DIR);
  if (failed_with(names, ENOENT)) return {};
  return names;
}

Result<> kill_cgroup(int dir, const std::string& path, const std::function<void()>& hurry) {
  DSEC_ASSIGN(const std::vector<pid_t> pids, cgroup_processes(dir, path));
  std::vector<std::pair<pid_t, Fd>> exits;
  for (const pid_t pid : pids) {
    Result<Fd> exit = DSEC_SYS_FD("pidfd_open", syscall(SYS_pidfd_open, pid, 0));
    if (exit) exits.emplace_back(pid, std::move(*exit));
  }
  // A pid that is still listed was not reused between the listing and its pidfd.
  DSEC_ASSIGN(const std::vector<pid_t> still, cgroup_processes(dir, path));
  const Result<> killed = write_control(dir, path + "/cgroup.kill", "1");
  if (!found_it_gone(killed)) DSEC_TRY(killed);
  for (const auto& [pid, exit] : exits) {
    if (std::ranges::count(still, pid) == 0) continue;
    pollfd request = {.fd = exit.get(), .events = POLLIN};
    if (hurry && poll(&request, 1, moment_ms) == 0) hurry();
    DSEC_ASSIGN(const int ended, DSEC_SYS("poll", poll(&request, 1, patience_seconds * 1000)));
    if (ended == 0) return platform_fault(concat("process ", pid, " does not die"));
  }
  return {};
}

Result<> remove_cgroup(int dir, const std::string& path) {
  const Deadline give_up = after_seconds(patience_seconds);
  for (int pause_us = 0;; pause_us = std::min((2 * pause_us) + 100, 50'000)) {
    const auto removed =
        DSEC_SYS("remove the cgroup " + path, unlinkat(dir, path.c_str(), AT_REMOVEDIR));
    if (removed || found_it_gone(removed)) return {};
    if (!failed_with(removed, EBUSY) || Clock::now() > give_up) return Failure(removed.error());
    DSEC_ASSIGN(const auto children, cgroup_children(dir, path));
    for (const std::string& child : children)
      DSEC_TRY(remove_cgroup(dir, concat(path, "/", child)));
    std::this_thread::sleep_for(std::chrono::microseconds(pause_us));
  }
}

}  // namespace dsec::jail
