#include "node/monitoring/sharing.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "jail/cgroup_dir.h"
#include "jail/cgroup_tree.h"

namespace dsec::node {
namespace {

constexpr double sharing_budget_seconds = 0.02;
constexpr size_t most_measured_processes = 32;  // of one sandbox

// A process may end at any moment, and then saves nothing.
int64_t saved_by_process(pid_t pid) {
  const std::string sums = read_file(AT_FDCWD, concat("/proc/", pid, "/smaps_rollup")).value_or("");
  const uint64_t resident = find_counter(sums, "Rss:").value_or(0);
  const uint64_t share = find_counter(sums, "Pss:").value_or(resident);
  return static_cast<int64_t>((resident - std::min(share, resident)) * KiB);
}

}  // namespace

int64_t SharingGauge::saved_by(const std::string& cell) const {
  auto cgroups = jail::cgroup_children(cgroups_.v2(), cell).value_or(std::vector<std::string>());
  cgroups.emplace_back(".");
  int64_t saved = 0;
  size_t measured = 0;
  for (const std::string& child : cgroups) {
    const auto pids = cgroups_.processes_in(concat(cell, "/", child));
    for (const pid_t pid : pids.value_or(std::vector<pid_t>())) {
      saved += saved_by_process(pid);
      if (++measured == most_measured_processes) return saved;
    }
  }
  return saved;
}

int64_t SharingGauge::measure(const std::vector<SandboxPtr>& sandboxes) {
  std::unordered_map<std::string, Reading> current;
  std::vector<decltype(current)::pointer> turns;
  for (const SandboxPtr& sandbox : sandboxes) {
    if (sandbox->state() != SandboxState::running) continue;
    turns.push_back(&*current.emplace(sandbox->handle(), readings_[sandbox->handle()]).first);
  }
  std::ranges::sort(turns, {}, [](const auto* each) { return each->second.taken_at; });

  const Deadline stop = after_seconds(sharing_budget_seconds);
  int64_t sum = 0;
  int64_t known = 0;
  for (auto* const turn : turns) {
    Reading& reading = turn->second;
    if (known == 0 || Clock::now() < stop) reading = {saved_by(turn->first), Clock::now()};
    sum += reading.bytes.value_or(0);
    known += reading.bytes ? 1 : 0;
  }
  readings_ = std::move(current);
  return known == 0 ? 0 : sum / known * std::ssize(readings_);
}

}  // namespace dsec::node
