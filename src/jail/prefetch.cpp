#include "jail/prefetch.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"

namespace dsec::jail {
namespace {

// The process cannot map or unmap anything during a step.
constexpr uint64_t prefetch_step = 16 * MiB;

// A mapping's first line is "START-END PERMISSIONS OFFSET DEVICE INODE [NAME]".
std::optional<AddressRange> range_in(std::string_view line) {
  AddressRange range;
  const char* const last = line.data() + line.size();
  const char* const dash = std::from_chars(line.data(), last, range.start, 16).ptr;
  if (dash == line.data() || dash == last || *dash != '-') return std::nullopt;
  std::from_chars(dash + 1, last, range.end, 16);
  return range;
}

bool maps_no_file(std::string_view first_line) {
  const auto fields = split(first_line, ' ');
  return fields.size() > 4 && fields[4] == "0";
}

}  // namespace

std::vector<AddressRange> swapped_ranges(std::string_view smaps) {
  std::vector<AddressRange> ranges;
  std::optional<AddressRange> anonymous;
  for (const std::string_view line : split(smaps, '\n')) {
    if (const std::optional<AddressRange> range = range_in(line)) {
      anonymous = maps_no_file(line) ? range : std::nullopt;
    } else if (anonymous && find_counter(line, "Swap:").value_or(0) > 0) {
      ranges.push_back(*anonymous);
    }
  }
  return ranges;
}

Result<> prefetch_from_swap(pid_t pid, const std::function<bool()>& is_wanted) {
  DSEC_ASSIGN(const Fd process, DSEC_SYS_FD("find a process", syscall(SYS_pidfd_open, pid, 0)));
  DSEC_ASSIGN(const std::string smaps, read_file(AT_FDCWD, concat("/proc/", pid, "/smaps")));
  for (const AddressRange& range : swapped_ranges(smaps)) {
    for (uint64_t start = range.start; start < range.end; start += prefetch_step) {
      if (!is_wanted()) return {};
      // An iovec, of addresses that are not ours.
      const std::array<uint64_t, 2> step = {start, std::min(prefetch_step, range.end - start)};
      // It runs meanwhile, and may have unmapped the range.
      if (syscall(SYS_process_madvise, process.get(), step.data(), 1, MADV_WILLNEED, 0) < 0) break;
    }
  }
  return {};
}

}  // namespace dsec::jail
