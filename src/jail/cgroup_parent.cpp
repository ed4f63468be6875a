#include "jail/cgroup_parent.h"

#include <algorithm>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

namespace dsec::jail {
namespace {

bool has_controllers(const Hierarchy& hierarchy, const std::string& path) {
  const std::string listed = read_file(AT_FDCWD, path + "/cgroup.controllers").value_or("");
  return std::ranges::all_of(hierarchy.controllers, [&](const std::string& controller) {
    return std::ranges::count(split(trim(listed), ' '), controller) > 0;
  });
}

std::string processes_in(const std::string& path) {
  return std::string(trim(read_file(AT_FDCWD, path + "/cgroup.procs").value_or("")));
}

// What a container sees as the top is an ordinary cgroup, which hands no controllers down while it
// holds the container's processes. The host's own top has no type, and is exempt.
Result<> vacate_containers_top(const Hierarchy& hierarchy) {
  const std::string& top = hierarchy.mount_point;
  if (!hierarchy.is_v2 || hierarchy.controllers.empty() || !hierarchy.own_path.empty()) return {};
  if (access((top + "/cgroup.type").c_str(), F_OK) != 0) return {};
  // More than once, since they may fork meanwhile.
  for (int round = 0; round < 16; ++round) {
    const std::string processes = processes_in(top);
    if (processes.empty()) break;
    DSEC_TRY(make_dir(AT_FDCWD, top + "/init"));
    for (const std::string_view pid : split(processes, '\n'))
      best_effort(write_control(AT_FDCWD, top + "/init/cgroup.procs", pid));
  }
  return {};
}

Result<std::string> make_requested(const Hierarchy& hierarchy, std::string_view requested) {
  for (const std::string_view prefix : {"/sys/fs/cgroup/unified/", "/sys/fs/cgroup/"}) {
    if (requested.starts_with(prefix)) requested.remove_prefix(prefix.size());
  }
  const std::vector<std::string_view> parts = split(requested, '/');
  if (std::ranges::count(parts, "..") > 0 || requested.contains('\n')) {
    return invalid_request(concat("the cgroup parent ", quote(requested), " is not a plain path"));
  }
  std::string path = hierarchy.mount_point;
  for (const std::string_view part : parts) {
    if (part.empty()) continue;
    const std::string child = concat(path, "/", part);
    DSEC_TRY(make_dir(AT_FDCWD, child));
    if (hierarchy.is_v2 && !has_controllers(hierarchy, child)) {
      DSEC_TRY(hand_down_controllers(hierarchy, path));
    }
    path = child;
  }
  DSEC_TRY(hand_down_controllers(hierarchy, path));
  return path;
}

}  // namespace

Result<> hand_down_controllers(const Hierarchy& hierarchy, const std::string& path) {
  if (!hierarchy.is_v2 || hierarchy.controllers.empty()) return {};
  const std::string change = "+" + join(hierarchy.controllers, " +");
  Result<> enabled = write_control(AT_FDCWD, path + "/cgroup.subtree_control", change);
  if (enabled) return {};
  return with_context(std::move(enabled.error()),
                      "cannot use the cpu, memory and pids controllers; give --cgroup-parent a "
                      "cgroup that has them and holds no process");
}

Result<std::vector<std::string>> nearest_in_other_hierarchies(const std::vector<Hierarchy>& layout,
                                                              std::string_view path) {
  DSEC_ASSIGN(const std::string mountinfo, read_file(AT_FDCWD, "/proc/self/mountinfo"));
  std::vector<std::string> found;
  for (const std::string_view line : split(mountinfo, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10 || fields[fields.size() - 3] != "cgroup") continue;
    const std::string mount_point(fields[4]);
    // Elsewhere the hierarchies of `layout` may be mounted again.
    if (!mount_point.starts_with("/sys/fs/cgroup/")) continue;
    if (std::ranges::count(layout, mount_point, &Hierarchy::mount_point) > 0) continue;
    std::string nearest = concat(mount_point, path);
    while (nearest.size() > mount_point.size() && access(nearest.c_str(), F_OK) != 0)
      nearest.resize(nearest.rfind('/'));
    found.push_back(std::move(nearest));
  }
  return found;
}

Result<std::string> prepare_cgroup_parent(const Hierarchy& hierarchy,
                                          const std::string& requested) {
  DSEC_TRY(vacate_containers_top(hierarchy));
  if (!requested.empty()) return make_requested(hierarchy, requested);
  std::string own = hierarchy.mount_point + hierarchy.own_path;
  if (!hierarchy.is_v2 || hierarchy.controllers.empty()) return own;

  if (has_controllers(hierarchy, own) && processes_in(own) == concat(getpid())) {
    DSEC_TRY(make_dir(AT_FDCWD, own + "/server"));
    DSEC_TRY(write_control(AT_FDCWD, own + "/server/cgroup.procs", "0"));
  }
  std::string path = own;
  while (path != hierarchy.mount_point &&
         !(has_controllers(hierarchy, path) && processes_in(path).empty())) {
    path.resize(path.rfind('/'));
  }
  if (path != own) {
    log_info(concat("sandboxes go under ", quote(path),
                    ", since the server's own cgroup cannot hand controllers down"));
  }
  DSEC_TRY(hand_down_controllers(hierarchy, path));
  return path;
}

}  // namespace dsec::jail
