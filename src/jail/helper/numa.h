#pragma once

#include <string_view>
#include <vector>

namespace dsec::jail {

using CpuList = std::vector<int>;

// The kernel's form, as in "0-3,8".
CpuList parse_cpu_list(std::string_view text);

// The CPUs of each NUMA node that this process may use. The kernel gives a process memory from the
// node that it runs on, so keeping a sandbox to one node's CPUs keeps its memory there too.
class NumaNodes {
 public:
  explicit NumaNodes(std::vector<CpuList> nodes);
  static NumaNodes read();

  // Each node gets turns in proportion to its CPUs. Empty if there is only one node, or that one
  // has too few.
  CpuList cpus_for(size_t turn, size_t cpu_count) const;

  // Does that to the calling process. Only speed depends on it, so it does not fail.
  void confine(size_t turn, size_t cpu_count) const;

 private:
  std::vector<CpuList> nodes_;
};

}  // namespace dsec::jail
