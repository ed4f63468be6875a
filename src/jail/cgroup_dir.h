#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/result.h"

// Work on one cgroup, at `path` from the directory `dir`. One that does not exist counts as empty.
namespace dsec::jail {

Result<std::vector<pid_t>> cgroup_processes(int dir, const std::string& path);
Result<std::vector<std::string>> cgroup_children(int dir, const std::string& path);

// Kills its processes and those beneath it (v2), and waits until its own have fully exited.
// `hurry` is called if that takes more than a moment.
Result<> kill_cgroup(int dir, const std::string& path, const std::function<void()>& hurry = {});

// With its descendants. Waits for processes that are on their way out.
Result<> remove_cgroup(int dir, const std::string& path);

}  // namespace dsec::jail
