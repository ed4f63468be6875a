#include "jail/helper/numa.h"

#include <sched.h>

#include "base/file.h"
#include "base/text.h"

namespace dsec::jail {

CpuList parse_cpu_list(std::string_view text) {
  CpuList cpus;
  for (const std::string_view range : split(trim(text), ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const int first = parse_number<int>(ends.front()).value_or(CPU_SETSIZE);
    const int last = parse_number<int>(ends.back()).value_or(0);
    for (int cpu = first; cpu <= last && cpu < CPU_SETSIZE; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

NumaNodes::NumaNodes(std::vector<CpuList> nodes) : nodes_(std::move(nodes)) {
  std::erase(nodes_, CpuList());
}

NumaNodes NumaNodes::read() {
  auto read_list = [](const std::string& name) {
    return parse_cpu_list(read_file(AT_FDCWD, "/sys/devices/system/node/" + name).value_or(""));
  };
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<CpuList> nodes;
  for (const int node : read_list("online")) {
    CpuList& cpus = nodes.emplace_back(read_list(concat("node", node, "/cpulist")));
    std::erase_if(cpus, [&](int cpu) { return !CPU_ISSET(cpu, &allowed); });
  }
  return NumaNodes(std::move(nodes));
}

CpuList NumaNodes::cpus_for(size_t turn, size_t cpu_count) const {
  if (nodes_.size() < 2) return {};
  size_t total = 0;
  for (const CpuList& cpus : nodes_) total += cpus.size();
  // Dealt like cards, so that neighbours in time land on different nodes.
  size_t left = turn % total;
  for (size_t round = 0;; ++round) {
    for (const CpuList& cpus : nodes_) {
      if (round < cpus.size() && left-- == 0) return cpus.size() >= cpu_count ? cpus : CpuList();
    }
  }
}

void NumaNodes::confine(size_t turn, size_t cpu_count) const {
  const CpuList cpus = cpus_for(turn, cpu_count);
  if (cpus.empty()) return;
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (const int cpu : cpus) CPU_SET(cpu, &chosen);
  sched_setaffinity(0, sizeof chosen, &chosen);
}

}  // namespace dsec::jail
