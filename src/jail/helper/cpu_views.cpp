#include "jail/helper/cpu_views.h"

#include <span>

#include "base/file.h"
#include "base/text.h"

namespace dsec::jail {

CpuViews::CpuViews(std::string_view host_cpuinfo) {
  for (const std::string_view line : split(trim(host_cpuinfo), '\n')) {
    if (line.starts_with("processor")) processors_.emplace_back();
    if (!processors_.empty() && !line.empty()) processors_.back() += concat(line, "\n");
  }
}

Result<CpuViews> CpuViews::read() {
  DSEC_ASSIGN(const std::string cpuinfo, read_file(AT_FDCWD, "/proc/cpuinfo"));
  return CpuViews(cpuinfo);
}

std::string CpuViews::cpuinfo(size_t count) const {
  return join(std::span(processors_).first(std::min(count, host_count())), "\n") + "\n";
}

std::string CpuViews::online(size_t count) {
  return count == 1 ? "0\n" : concat("0-", count - 1, "\n");
}

}  // namespace dsec::jail
