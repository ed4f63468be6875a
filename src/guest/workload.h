#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::guest {

// A cgroup that holds one command's processes, wherever they went in the process tree.
class Leaf {
 public:
  static Result<std::unique_ptr<Leaf>> make(std::string name);
  Leaf() = default;
  Leaf(const Leaf&) = delete;
  Leaf& operator=(const Leaf&) = delete;
  ~Leaf();

  int dir() const { return dir_.get(); }
  bool is_empty() const;
  std::vector<pid_t> processes() const;
  double cpu_seconds() const;

  // 0 is the calling process. This takes milliseconds, where being born here takes none.
  Result<> move_in(pid_t pid) const;

  // A result does not wait longer than this for killed processes that are stuck in the kernel.
  static constexpr double longest_death_seconds = 60;
  void kill_all();
  bool was_killed() const { return was_killed_; }

  bool serves_call = false;  // it holds a worker, and no command

 private:
  std::string name_;
  Fd dir_;
  Fd events_;
  Fd cpu_stat_;
  bool was_killed_ = false;
};

struct OomCounts {
  uint64_t kills = 0;       // by anyone's shortage
  uint64_t limit_hits = 0;  // of the sandbox's own limit
};

struct CpuTimes {
  double used_seconds = 0;
  double waiting_seconds = 0;  // with work to do and none of it running; 0 on a kernel with no PSI
};

// The cgroups that carry the sandbox's limits.
class Workload {
 public:
  Workload();

  // An empty leaf. Reusing one costs a third of making one.
  Result<std::unique_ptr<Leaf>> take_leaf();

  // Processes may still be in it.
  void give_back(std::unique_ptr<Leaf> leaf);

  // Kills what ended commands have left running. True while any of that is still dying.
  bool kill_leftovers();

  // For a new child. On cgroup v2 its leaf has already put it under the limits.
  Result<> join_v1_limits() const;

  OomCounts oom_counts();
  // Whether `oom_counts` has seen a kill by the host since the last call of this.
  bool take_host_kill() { return std::exchange(has_host_kill_, false); }

  void set_cpu_limit(double cores) { cpu_cores_ = cores; }
  static CpuTimes cpu_times();
  // Over the last `seconds`, which began at `before`: for how long it had all the CPU that one
  // thread may, and at least how long it waited for one that others held.
  CpuTimes cpu_times_since(CpuTimes before, double seconds) const;

  // By the node, which takes a snapshot.
  static bool is_frozen();

 private:
  std::vector<std::unique_ptr<Leaf>> spare_;
  uint64_t leaves_made_ = 0;
  std::vector<int> v1_tasks_;
  double cpu_cores_ = 1;
  bool v1_memory_ = false;
  uint64_t v1_ooms_ = 0;
  uint64_t v1_outer_ooms_ = 0;
  OomCounts last_counts_;
  bool limit_was_just_hit_ = false;
  bool has_host_kill_ = false;
};

}  // namespace dsec::guest
