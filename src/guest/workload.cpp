#include "guest/workload.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "wire/inherited.h"

namespace dsec::guest {
namespace {

namespace inherited = wire::inherited;

constexpr size_t most_spare_leaves = 4;

std::string reread(int fd) {
  std::array<char, 512> text;
  const ssize_t count = pread(fd, text.data(), text.size(), 0);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

bool was_inherited(int fd) { return fcntl(fd, F_GETFD) >= 0; }

}  // namespace

Result<std::unique_ptr<Leaf>> Leaf::make(std::string name) {
  DSEC_TRY(make_dir(inherited::workload_cgroup, name));
  auto leaf = std::make_unique<Leaf>();
  leaf->name_ = std::move(name);
  DSEC_ASSIGN(leaf->dir_, open_dir(inherited::workload_cgroup, leaf->name_));
  DSEC_ASSIGN(leaf->events_, open_at(leaf->dir(), "cgroup.events", O_RDONLY));
  DSEC_ASSIGN(leaf->cpu_stat_, open_at(leaf->dir(), "cpu.stat", O_RDONLY));
  return leaf;
}

Leaf::~Leaf() { unlinkat(inherited::workload_cgroup, name_.c_str(), AT_REMOVEDIR); }

bool Leaf::is_empty() const { return reread(events_.get()).starts_with("populated 0"); }

std::vector<pid_t> Leaf::processes() const {
  const std::string lines = read_file(dir(), "cgroup.procs").value_or("");
  std::vector<pid_t> pids;
  for (const std::string_view line : split(lines, '\n')) {
    if (const pid_t pid = parse_number<pid_t>(line).value_or(0); pid > 0) pids.push_back(pid);
  }
  return pids;
}

double Leaf::cpu_seconds() const {
  return static_cast<double>(find_counter(reread(cpu_stat_.get()), "usage_usec").value_or(0)) / 1e6;
}

Result<> Leaf::move_in(pid_t pid) const {
  return write_control(dir(), "cgroup.procs", concat(pid));
}

void Leaf::kill_all() {
  was_killed_ = true;
  best_effort(write_control(dir(), "cgroup.kill", "1"));
}

Workload::Workload() : v1_memory_(was_inherited(inherited::v1_oom_counter)) {
  for (int fd = inherited::v1_first_tasks; fd < inherited::end; ++fd) {
    if (was_inherited(fd)) v1_tasks_.push_back(fd);
  }
}

Result<std::unique_ptr<Leaf>> Workload::take_leaf() {
  for (auto spare = spare_.begin(); spare != spare_.end();) {
    if (!(*spare)->is_empty()) {
      ++spare;
      continue;
    }
    std::unique_ptr<Leaf> leaf = std::move(*spare);
    spare = spare_.erase(spare);
    leaf->serves_call = false;
    // Some kernels kill a child that is cloned into a cgroup that was once killed.
    if (!leaf->was_killed()) return leaf;
  }
  return Leaf::make(concat(leaves_made_++));
}

void Workload::give_back(std::unique_ptr<Leaf> leaf) {
  if (!leaf || (spare_.size() >= most_spare_leaves && leaf->is_empty())) return;
  spare_.push_back(std::move(leaf));
}

bool Workload::kill_leftovers() {
  bool found = false;
  for (const std::unique_ptr<Leaf>& leaf : spare_) {
    if (leaf->serves_call || leaf->is_empty()) continue;
    leaf->kill_all();
    found = true;
  }
  return found;
}

Result<> Workload::join_v1_limits() const {
  for (const int tasks : v1_tasks_) DSEC_TRY(DSEC_SYS("join a cgroup", write(tasks, "0", 1)));
  return {};
}

CpuTimes Workload::cpu_times() {
  const std::string stat = read_file(inherited::workload_cgroup, "cpu.stat").value_or("");
  // Its last line is "full avg10=0.00 avg60=0.00 avg300=0.00 total=MICROSECONDS".
  const std::string pressure = read_file(inherited::workload_cgroup, "cpu.pressure").value_or("");
  const std::string_view total = trim(std::string_view(pressure).substr(pressure.rfind('=') + 1));
  return {static_cast<double>(find_counter(stat, "usage_usec").value_or(0)) / 1e6,
          static_cast<double>(parse_number<uint64_t>(total).value_or(0)) / 1e6};
}

CpuTimes Workload::cpu_times_since(CpuTimes before, double seconds) const {
  const CpuTimes now = cpu_times();
  const double served = (now.used_seconds - before.used_seconds) / std::min(cpu_cores_, 1.0);
  // The kernel also counts the waits that its own limit imposes, and those are no excuse.
  const double waited = std::min(now.waiting_seconds - before.waiting_seconds, seconds - served);
  return {served, std::max(waited, 0.0)};
}

bool Workload::is_frozen() {
  return read_file(inherited::workload_cgroup, "cgroup.freeze").value_or("").starts_with('1');
}

OomCounts Workload::oom_counts() {
  const std::string events = reread(inherited::oom_events);
  if (eventfd_t more = 0; v1_memory_ && eventfd_read(inherited::v1_oom_counter, &more) == 0) {
    v1_ooms_ += more;
    if (eventfd_read(inherited::v1_outer_oom_counter, &more) == 0) v1_outer_ooms_ += more;
  }
  const uint64_t v1_hits =
      std::max(v1_ooms_ - std::min(v1_ooms_, v1_outer_ooms_), last_counts_.limit_hits);
  const OomCounts counts = {.kills = find_counter(events, "oom_kill").value_or(0),
                            .limit_hits = find_counter(events, "oom").value_or(v1_hits)};
  // A hit is counted a moment before its kill, and the last reading may have come between.
  const bool was_hit = counts.limit_hits != last_counts_.limit_hits;
  if (counts.kills != last_counts_.kills && !was_hit && !limit_was_just_hit_) has_host_kill_ = true;
  limit_was_just_hit_ = was_hit && counts.kills == last_counts_.kills;
  last_counts_ = counts;
  return counts;
}

}  // namespace dsec::guest
