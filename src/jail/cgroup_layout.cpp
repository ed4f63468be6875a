#include "jail/cgroup_layout.h"

#include <algorithm>
#include <optional>

#include "base/file.h"
#include "base/text.h"

namespace dsec::jail {
namespace {

bool list_has(std::string_view comma_list, std::string_view item) {
  return std::ranges::count(split(comma_list, ','), item) > 0;
}

// An empty `controller` means cgroup v2, in both functions.
std::optional<std::string_view> own_cgroup(std::string_view membership,
                                           std::string_view controller) {
  for (std::string_view line : split(membership, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const std::string_view listed = line.substr(0, colon);
    if (controller.empty() ? listed.empty() : list_has(listed, controller))
      return line.substr(colon + 1);
  }
  return std::nullopt;
}

std::optional<Hierarchy> find_hierarchy(std::string_view mountinfo, std::string_view membership,
                                        std::string_view controller) {
  const std::optional<std::string_view> own = own_cgroup(membership, controller);
  if (!own) return std::nullopt;
  for (const std::string_view line : split(mountinfo, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool matches = controller.empty()
                             ? type == "cgroup2"
                             : type == "cgroup" && list_has(fields.back(), controller);
    // In a container the mount may show only a part of the hierarchy.
    const std::string_view shown = fields[3] == "/" ? "" : fields[3];
    if (!matches || !concat(*own, "/").starts_with(concat(shown, "/"))) continue;
    const std::string_view path = own->substr(shown.size());
    return Hierarchy{.is_v2 = controller.empty(),
                     .mount_point = std::string(fields[4]),
                     .own_path = std::string(path == "/" ? "" : path)};
  }
  return std::nullopt;
}

}  // namespace

Result<std::vector<Hierarchy>> parse_cgroup_layout(std::string_view mountinfo,
                                                   std::string_view membership) {
  std::optional<Hierarchy> v2 = find_hierarchy(mountinfo, membership, "");
  if (!v2) {
    return platform_fault(
        "cgroup v2 is not mounted; DSec needs it, alone or beside v1. For a container on a host "
        "that has both, add `-v /sys/fs/cgroup:/sys/fs/cgroup`");
  }
  std::vector<Hierarchy> layout = {std::move(*v2)};
  for (const char* controller : {"cpu", "memory", "pids"}) {
    const Hierarchy home = find_hierarchy(mountinfo, membership, controller).value_or(layout[0]);
    auto known = std::ranges::find(layout, home.mount_point, &Hierarchy::mount_point);
    if (known == layout.end()) known = layout.insert(known, home);
    known->controllers.emplace_back(controller);
  }
  return layout;
}

Result<std::vector<Hierarchy>> read_cgroup_layout() {
  DSEC_ASSIGN(const std::string mountinfo, read_file(AT_FDCWD, "/proc/self/mountinfo"));
  DSEC_ASSIGN(const std::string membership, read_file(AT_FDCWD, "/proc/self/cgroup"));
  return parse_cgroup_layout(mountinfo, membership);
}

}  // namespace dsec::jail
