#include "backends/fncall/meter.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace dsec::backends {

Meter::Meter(const Slot& slot, double cpu_cores)
    : slot_(slot),
      cpu_cores_(std::min<double>(cpu_cores, CPU_COUNT(&node_cpus()))),
      cpu_before_(read_cpu_seconds()),
      pressure_before_(read_pressure_seconds()) {}

double Meter::read_cpu_seconds() const {
  const auto stat = read_file(slot_.jail().cgroups.v2(), slot_.name() + "/cpu.stat");
  return static_cast<double>(find_counter(stat.value_or(""), "usage_usec").value_or(0)) / 1e6;
}

std::optional<double> Meter::read_pressure_seconds() const {
  // Two lines that end in "total=MICROSECONDS": when some of its threads waited, and when all did.
  const auto text = read_file(slot_.jail().cgroups.v2(), slot_.name() + "/cpu.pressure");
  if (!text) return std::nullopt;
  const std::vector<std::string_view> lines = split(trim(*text), '\n');
  const std::string_view line = cpu_cores_ > 1 ? lines.front() : lines.back();
  const std::string_view total = line.substr(line.rfind('=') + 1);
  return static_cast<double>(parse_number<uint64_t>(total).value_or(0)) / 1e6;
}

double Meter::cpu_seconds() const { return std::max(read_cpu_seconds() - cpu_before_, 0.0); }

// In the call's own /proc, which it can neither move nor cover.
std::vector<std::string> Meter::process_dirs() const {
  std::vector<std::string> dirs;
  for (const std::string& name :
       list_names(slot_.root().get(), "proc").value_or(std::vector<std::string>())) {
    if (parse_number<pid_t>(name).value_or(0) > 1) dirs.push_back("proc/" + name);
  }
  return dirs;
}

double Meter::longest_wait_of_a_thread() const {
  uint64_t longest_ns = 0;
  const int root = slot_.root().get();
  for (const std::string& dir : process_dirs()) {
    for (const std::string& thread :
         list_names(root, dir + "/task").value_or(std::vector<std::string>())) {
      // As "NANOSECONDS_RUN NANOSECONDS_WAITED TURNS".
      const auto text = read_file(root, concat(dir, "/task/", thread, "/schedstat")).value_or("");
      if (const auto figures = split(text, ' '); figures.size() > 1)
        longest_ns = std::max(longest_ns, parse_number<uint64_t>(figures[1]).value_or(0));
    }
  }
  return static_cast<double>(longest_ns) / 1e9;
}

double Meter::stalled_seconds(double elapsed, double cpu_seconds) const {
  const double unserved = elapsed - (cpu_seconds / cpu_cores_);
  if (unserved <= 0) return 0;
  const double waited = pressure_before_ ? read_pressure_seconds().value_or(0) - *pressure_before_
                                         : longest_wait_of_a_thread();
  return std::clamp(waited, 0.0, unserved);
}

int64_t Meter::peak_memory_bytes() const {
  uint64_t peak_kib = 0;
  for (const std::string& dir : process_dirs()) {
    const std::string status = read_file(slot_.root().get(), dir + "/status").value_or("");
    for (const std::string_view line : split(status, '\n')) {
      if (!line.starts_with("VmHWM:")) continue;
      const std::string_view figure = trim(line.substr(line.find(':') + 1));
      peak_kib = std::max(peak_kib, parse_number<uint64_t>(split(figure, ' ')[0]).value_or(0));
    }
  }
  return static_cast<int64_t>(peak_kib * KiB);
}

}  // namespace dsec::backends
