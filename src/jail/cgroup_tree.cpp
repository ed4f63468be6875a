#include "jail/cgroup_tree.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/cgroup_dir.h"
#include "jail/cgroup_parent.h"
#include "jail/host_pids.h"
#include "jail/ids.h"
#include "wire/inherited.h"

namespace dsec::jail {
namespace {

namespace inherited = wire::inherited;

constexpr std::array fixed_cgroups = {"keeper",  "spawners", "layers",
                                      "gateway", "gateways", "guests"};
constexpr int64_t cpu_period_us = 100'000;

Result<std::vector<std::string>> read_record(const std::string& path) {
  const Result<std::string> text = read_file(AT_FDCWD, path);
  if (failed_with(text, ENOENT)) return {};
  DSEC_TRY(text);
  std::vector<std::string> paths;
  for (const std::string_view line : split(*text, '\n')) {
    // Whatever is listed here gets killed and removed, so it must look like ours.
    if (line.substr(line.rfind('/') + 1).starts_with("dsec-")) paths.emplace_back(line);
  }
  return paths;
}

// memory.failcnt would not do: it also rises when page cache touches the limit.
Result<Fd> count_ooms(int v1_root, const std::string& cell, const Fd& oom_control) {
  DSEC_ASSIGN(Fd counter, DSEC_SYS_FD("eventfd", eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)));
  DSEC_TRY(write_control(v1_root, cell + "/cgroup.event_control",
                         concat(counter.get(), " ", oom_control.get())));
  return counter;
}

// The host's number, or the tightest limit above the tree, which the server may well share.
Result<int64_t> pids_around(int root) {
  DSEC_ASSIGN(const HostPids host, read_host_pids());
  int64_t pids = host.total;
  for (std::string above = "../";; above += "../") {
    const Result<std::string> limit = read_file(root, above + "pids.max");
    if (!limit) return pids;
    pids = std::min(pids, parse_number<int64_t>(trim(*limit)).value_or(pids));
  }
}

Result<> set_cpu(bool is_v2, int root, const std::string& cell, const Limits& limits) {
  if (limits.cpu_class == CpuClass::favoured) {
    DSEC_TRY(is_v2 ? write_control(root, cell + "/cpu.weight", "1000")
                   : write_control(root, cell + "/cpu.shares", "10240"));
  } else if (limits.cpu_class == CpuClass::idle) {
    Result<> idled = write_control(root, cell + "/cpu.idle", "1");
    if (!failed_with(idled, ENOENT)) DSEC_TRY(std::move(idled));
  }
  const int64_t quota = std::llround(limits.cpu_cores * cpu_period_us);
  if (is_v2) return write_control(root, cell + "/cpu.max", concat(quota, " ", cpu_period_us));
  // v1 refuses a quota above an ancestor's, which then is the tighter limit.
  Result<> set = write_control(root, cell + "/cpu.cfs_quota_us", concat(quota));
  return failed_with(set, EINVAL) ? Result<>() : set;
}

}  // namespace

Result<CgroupTree> CgroupTree::open(const std::string& record_path, const std::string& name,
                                    const std::string& parent) {
  DSEC_ASSIGN(const std::vector<Hierarchy> layout, read_cgroup_layout());
  DSEC_ASSIGN(std::vector<std::string> paths, read_record(record_path));
  const bool in_use =
      paths.size() == layout.size() &&
      std::ranges::all_of(paths, [](const auto& path) { return access(path.c_str(), F_OK) == 0; });
  if (!in_use) {
    DSEC_TRY(destroy(record_path));
    paths.clear();
    for (const Hierarchy& hierarchy : layout) {
      DSEC_ASSIGN(const std::string parent_path, prepare_cgroup_parent(hierarchy, parent));
      paths.push_back(concat(parent_path, "/", name));
    }
    DSEC_TRY(replace_file(AT_FDCWD, record_path, join(paths, "\n") + "\n", 0600));
  } else if (!parent.empty() && !paths[0].contains(parent)) {
    log_warning(concat("sandboxes stay under ", quote(paths[0]), " until `dsec down`"));
  }

  CgroupTree tree;
  for (size_t index = 0; index < layout.size(); ++index) {
    DSEC_TRY(make_dir(AT_FDCWD, paths[index]));
    DSEC_TRY(hand_down_controllers(layout[index], paths[index]));
    DSEC_ASSIGN(Fd dir, open_dir(AT_FDCWD, paths[index]));
    tree.roots_.push_back({layout[index], std::move(dir)});
  }
  if (!parent.empty()) {
    // runc ends a container by its cgroup in `devices`, so helpers must leave the server's in all.
    const std::string path = paths[0].substr(layout[0].mount_point.size());
    DSEC_ASSIGN(tree.elsewhere_, nearest_in_other_hierarchies(layout, path));
  }
  for (const char* fixed : fixed_cgroups) DSEC_TRY(make_dir(tree.v2(), fixed));
  if (tree.root_of("cpu").hierarchy.is_v2) {
    // Or all guests together would weigh as much as one busy sandbox, and be late with timeouts.
    for (const char* busy : {"guests", "spawners", "layers", "gateway", "gateways"})
      DSEC_TRY(write_control(tree.v2(), concat(busy, "/cpu.weight"), "10000"));
  }
  // On v1 a new cgroup takes this from its parent, and would then hang at its limit.
  const int memory = tree.root_of("memory").dir.get();
  if (find_counter(read_file(memory, "memory.oom_control").value_or(""), "oom_kill_disable") == 1UL)
    DSEC_TRY(write_control(memory, "memory.oom_control", "0"));
  // Together they leave the host some pids, for the server's threads and an operator's login.
  const int pids_root = tree.root_of("pids").dir.get();
  DSEC_ASSIGN(const int64_t pids, pids_around(pids_root));
  DSEC_TRY(write_control(pids_root, "pids.max", concat(pids - (pids / 16))));
  // To start a child in another cgroup, a guest must be able to write here, their common ancestor.
  DSEC_TRY(give_to_sandbox_root(tree.v2(), "cgroup.procs"));
  return tree;
}

Result<> CgroupTree::destroy(const std::string& record_path) {
  DSEC_ASSIGN(const std::vector<std::string> paths, read_record(record_path));
  if (!paths.empty()) {
    // First, which fails the reads that wait for the store: a process cannot always die in one.
    DSEC_TRY(kill_cgroup(AT_FDCWD, paths[0] + "/layers"));
    // The keeper goes last and is waited for, so that the mounts are gone when this returns.
    DSEC_TRY(kill_cgroup(AT_FDCWD, paths[0] + "/spawners"));
    DSEC_TRY(kill_cgroup(AT_FDCWD, paths[0] + "/guests"));
    DSEC_TRY(remove_cgroup(AT_FDCWD, paths[0] + "/guests"));
    DSEC_TRY(kill_cgroup(AT_FDCWD, paths[0] + "/keeper"));
    DSEC_TRY(kill_cgroup(AT_FDCWD, paths[0]));
  }
  for (const std::string& path : paths) DSEC_TRY(remove_cgroup(AT_FDCWD, path));
  unlink(record_path.c_str());
  return {};
}

Result<> CgroupTree::move_helper(pid_t pid, const std::string& cgroup) const {
  for (const Root& root : roots_) {
    const std::string dir = root.hierarchy.is_v2 ? cgroup : ".";
    DSEC_TRY(write_control(root.dir.get(), dir + "/cgroup.procs", concat(pid)));
  }
  for (const std::string& other : elsewhere_) {
    if (const Result<> moved = write_control(AT_FDCWD, other + "/cgroup.procs", concat(pid));
        !moved)
      log_warning("sandboxes may end with the server's cgroup: " + moved.error().message);
  }
  return {};
}

Result<std::vector<pid_t>> CgroupTree::processes_in(const std::string& cgroup) const {
  return cgroup_processes(v2(), cgroup);
}

Result<> CgroupTree::end_processes_in(const std::string& cgroup) const {
  return kill_cgroup(v2(), cgroup);
}

const CgroupTree::Root& CgroupTree::root_of(std::string_view controller) const {
  return *std::ranges::find_if(roots_, [&](const Root& root) {
    return std::ranges::count(root.hierarchy.controllers, controller) > 0;
  });
}

Result<CgroupTree::CellCgroups> CgroupTree::make_cell(const std::string& cell) const {
  CellCgroups made;
  auto hand_over = [&](int number, const Root& root, std::string_view file, int flags) -> Result<> {
    DSEC_ASSIGN(Fd opened, open_at(root.dir.get(), concat(cell, "/", file), flags));
    made.for_guest.emplace_back(number, std::move(opened));
    return {};
  };

  int next_tasks = inherited::v1_first_tasks;
  for (const Root& root : roots_) {
    DSEC_TRY(make_dir(root.dir.get(), cell));
    if (!root.hierarchy.is_v2) DSEC_TRY(hand_over(next_tasks++, root, "tasks", O_WRONLY));
  }
  // The guest may make leaves and move processes among them. The limits stay the host's.
  DSEC_TRY(give_to_sandbox_root(v2(), cell));
  DSEC_TRY(give_to_sandbox_root(v2(), cell + "/cgroup.procs"));
  DSEC_TRY(hand_over(inherited::workload_cgroup, roots_.front(), ".", O_RDONLY | O_DIRECTORY));

  const Root& memory = root_of("memory");
  if (memory.hierarchy.is_v2) {
    DSEC_TRY(hand_over(inherited::oom_events, memory, "memory.events", O_RDONLY));
  } else {
    DSEC_TRY(hand_over(inherited::oom_events, memory, "memory.oom_control", O_RDONLY));
    DSEC_ASSIGN(Fd counter, count_ooms(memory.dir.get(), cell, made.for_guest.back().second));
    made.for_guest.emplace_back(inherited::v1_oom_counter, std::move(counter));
    DSEC_ASSIGN(const Fd outer, open_at(memory.dir.get(), "memory.oom_control", O_RDONLY));
    DSEC_ASSIGN(counter, count_ooms(memory.dir.get(), ".", outer));
    made.for_guest.emplace_back(inherited::v1_outer_oom_counter, std::move(counter));
  }
  DSEC_TRY(hand_over(inherited::memory_stat, memory, "memory.stat", O_RDONLY));

  DSEC_TRY(make_dir(v2(), "guests/" + cell));
  DSEC_ASSIGN(made.guest, open_dir(v2(), "guests/" + cell));
  return made;
}

Result<CgroupTree::CellCgroups> CgroupTree::make_slot(const std::string& slot) const {
  CellCgroups made;
  for (const Root& root : roots_) {
    DSEC_TRY(make_dir(root.dir.get(), slot));
    if (root.hierarchy.is_v2) continue;
    DSEC_ASSIGN(Fd tasks, open_at(root.dir.get(), slot + "/tasks", O_WRONLY));
    made.for_guest.emplace_back(inherited::v1_first_tasks, std::move(tasks));
  }
  DSEC_ASSIGN(made.guest, open_dir(v2(), slot));
  return made;
}

Result<> CgroupTree::limit_cell(const std::string& cell, const Limits& limits) const {
  DSEC_ASSIGN(const MemoryCgroup memory, memory_of(cell));
  DSEC_TRY(memory.set_limit(limits.memory_bytes));
  DSEC_TRY(memory.forbid_swap());
  const Root& cpu = root_of("cpu");
  DSEC_TRY(set_cpu(cpu.hierarchy.is_v2, cpu.dir.get(), cell, limits));
  return write_control(root_of("pids").dir.get(), cell + "/pids.max", concat(limits.pids));
}

Result<MemoryCgroup> CgroupTree::memory_of(const std::string& cell) const {
  const Root& root = root_of("memory");
  DSEC_ASSIGN(Fd dir, open_dir(root.dir.get(), cell));
  return MemoryCgroup(std::move(dir), root.hierarchy.is_v2);
}

Result<std::string> CgroupTree::read_control(const std::string& cell, std::string_view controller,
                                             const std::string& file) const {
  return read_file(root_of(controller).dir.get(), concat(cell, "/", file));
}

MemoryKills CgroupTree::memory_kills(const std::string& cell) const {
  auto read = [&](const std::string& file) {
    return read_control(cell, "memory", file).value_or("");
  };
  auto was_reached = [&](const std::string& failures) {
    return parse_number<uint64_t>(trim(read(failures))).value_or(0) > 0;
  };
  const bool is_v2 = root_of("memory").hierarchy.is_v2;
  const std::string events = read(is_v2 ? "memory.events" : "memory.oom_control");
  const auto count = static_cast<int64_t>(find_counter(events, "oom_kill").value_or(0));
  if (count == 0) return {};
  return {count, is_v2 ? find_counter(events, "oom").value_or(0) > 0
                       : was_reached("memory.failcnt") || was_reached("memory.memsw.failcnt")};
}

void CgroupTree::forget_memory_limit_hits(const std::string& cell) const {
  const Root& memory = root_of("memory");
  if (!memory.hierarchy.is_v2)
    best_effort(write_control(memory.dir.get(), cell + "/memory.failcnt", "0"));
}

Result<> CgroupTree::end_processes_of_cell(const std::string& cell) const {
  // Exiting takes CPU time, of which a large workload under a small limit gets too little.
  const Root& cpu = root_of("cpu");
  const std::function<void()> hurry = [&] {
    best_effort(write_control(cpu.dir.get(), cell + "/cpu.idle", "0"));
    best_effort(cpu.hierarchy.is_v2
                    ? write_control(cpu.dir.get(), cell + "/cpu.max", "max")
                    : write_control(cpu.dir.get(), cell + "/cpu.cfs_quota_us", "-1"));
  };
  // The guest is PID 1, so the kernel ends the rest of the sandbox before it. A slot has none.
  const std::string guest = "guests/" + cell;
  return kill_cgroup(v2(), faccessat(v2(), guest.c_str(), F_OK, 0) == 0 ? guest : cell, hurry);
}

Result<> CgroupTree::remove_cell(const std::string& cell) const {
  DSEC_TRY(end_processes_of_cell(cell));
  DSEC_TRY(remove_cgroup(v2(), "guests/" + cell));
  for (const Root& root : roots_) DSEC_TRY(remove_cgroup(root.dir.get(), cell));
  return {};
}

Result<std::vector<std::string>> CgroupTree::list_cells() const {
  DSEC_ASSIGN(const auto guests, cgroup_children(v2(), "guests"));
  std::set<std::string> cells(guests.begin(), guests.end());
  for (const Root& root : roots_) {
    DSEC_ASSIGN(const auto children, cgroup_children(root.dir.get(), "."));
    cells.insert(children.begin(), children.end());
  }
  for (const char* fixed : fixed_cgroups) cells.erase(fixed);
  return std::vector(cells.begin(), cells.end());
}

}  // namespace dsec::jail
