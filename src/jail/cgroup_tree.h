#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/fd.h"
#include "jail/cgroup_layout.h"
#include "jail/memory_cgroup.h"

namespace dsec::jail {

// An idle cell runs only when no other wants the CPU.
enum class CpuClass : uint8_t { idle, normal, favoured };

struct Limits {
  uint64_t memory_bytes = 0;
  double cpu_cores = 0;
  int64_t pids = 0;
  CpuClass cpu_class = CpuClass::idle;
};

struct MemoryKills {
  int64_t count = 0;
  bool at_own_limit = false;  // or else the host was out of memory
};

// One server's cgroups. Every process of its sandboxes and helpers is beneath them, which is how
// they are found and ended without trusting a remembered pid.
//
//   dsec-NODE/keeper, spawners    the helpers
//             layers              the layer server
//             gateway             the egress gateway
//             guests/CELL         a guest, outside its sandbox's limits
//             CELL                the limits: the sandbox's one memory cgroup
//             CELL/N              a command's processes
//             SLOT                a slot of FnCall: its limits, its starter and its call
//
// A v1 hierarchy has only dsec-NODE, with the helpers and guests in it, and CELL.
class CgroupTree {
 public:
  struct CellCgroups {
    Fd guest;
    std::vector<std::pair<int, Fd>> for_guest;  // by their numbers in wire/inherited.h
  };

  // Opens the tree whose paths `record_path` lists, or else makes one and lists it there.
  static Result<CgroupTree> open(const std::string& record_path, const std::string& name,
                                 const std::string& parent);

  // Ends every process in the recorded tree and removes it. Succeeds if there is none.
  static Result<> destroy(const std::string& record_path);

  Result<> move_helper(pid_t pid, const std::string& cgroup) const;
  Result<std::vector<pid_t>> processes_in(const std::string& cgroup) const;

  // Returns once they have exited and let go of their mounts.
  Result<> end_processes_in(const std::string& cgroup) const;

  Result<CellCgroups> make_cell(const std::string& cell) const;
  // A slot is a cell to every other method.
  Result<CellCgroups> make_slot(const std::string& slot) const;
  Result<> limit_cell(const std::string& cell, const Limits& limits) const;
  // With ".", that of the whole tree.
  Result<MemoryCgroup> memory_of(const std::string& cell) const;
  // A control file of the cell, from the hierarchy that has `controller`.
  Result<std::string> read_control(const std::string& cell, std::string_view controller,
                                   const std::string& file) const;
  // Of those that the kernel has killed for memory since the cell was made.
  MemoryKills memory_kills(const std::string& cell) const;
  // On v1, page cache that once touched the limit would have a later kill blamed on it.
  void forget_memory_limit_hits(const std::string& cell) const;
  Result<> end_processes_of_cell(const std::string& cell) const;
  // Ends its processes. Succeeds for a cell that is partly made, or gone.
  Result<> remove_cell(const std::string& cell) const;
  Result<std::vector<std::string>> list_cells() const;

  // dsec-NODE in the v2 hierarchy.
  int v2() const { return roots_.front().dir.get(); }

 private:
  struct Root {
    Hierarchy hierarchy;
    Fd dir;
  };

  const Root& root_of(std::string_view controller) const;

  std::vector<Root> roots_;
  // Where helpers go in the v1 hierarchies that we do not use.
  std::vector<std::string> elsewhere_;
};

}  // namespace dsec::jail
