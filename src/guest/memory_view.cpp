#include "guest/memory_view.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/text.h"
#include "wire/inherited.h"

namespace dsec::guest {
namespace {

constexpr double stale_seconds = 0.1;
constexpr double refresh_seconds = 1;
constexpr size_t meminfo_columns = 28;

}  // namespace

std::string meminfo_for(uint64_t total_bytes, std::string_view memory_stat) {
  auto stat = [&](std::string_view key) { return find_counter(memory_stat, key).value_or(0); };
  const uint64_t shared = stat("shmem");
  const uint64_t used =
      std::min(stat("active_anon") + stat("inactive_anon") + stat("unevictable"), total_bytes);
  const uint64_t cache = std::min(stat("active_file") + stat("inactive_file"), total_bytes - used);
  const auto figures = std::to_array<std::pair<std::string_view, uint64_t>>({
      {"MemTotal", total_bytes},
      {"MemFree", total_bytes - used - cache},
      {"MemAvailable", total_bytes - used},
      {"Buffers", 0},
      {"Cached", cache + shared},
      {"SwapCached", 0},
      {"Active", stat("active_anon") + stat("active_file")},
      {"Inactive", stat("inactive_anon") + stat("inactive_file")},
      {"Active(file)", stat("active_file")},
      {"Inactive(file)", stat("inactive_file")},
      {"SwapTotal", 0},
      {"SwapFree", 0},
      {"Dirty", stat("dirty") + stat("file_dirty")},
      {"AnonPages", used - std::min(shared, used)},
      {"Mapped", stat("mapped_file") + stat("file_mapped")},
      {"Shmem", shared},
      {"Slab", 0},
      {"SReclaimable", 0},
      {"CommitLimit", total_bytes},
      {"Committed_AS", used},
      {"Hugepagesize", 2 * MiB},
  });
  std::string text;
  for (const auto& [name, bytes] : figures) {
    const std::string number = concat(bytes / KiB);
    const std::string padding(meminfo_columns - name.size() - number.size(), ' ');
    text += concat(name, ":", padding, number, " kB\n");
  }
  return text;
}

void MemoryView::set_limit(uint64_t bytes) {
  struct sysinfo host = {};
  total_bytes_ =
      sysinfo(&host) == 0 ? std::min<uint64_t>(bytes, host.totalram * host.mem_unit) : bytes;
  show("");
}

void MemoryView::show(std::string_view memory_stat) {
  shown_at_ = Clock::now();
  // Root in the sandbox could otherwise hold the guest here, with a lease on the file.
  const Result<Fd> file =
      open_at(wire::inherited::covered_dir, wire::inherited::meminfo_name, O_WRONLY | O_NONBLOCK);
  if (file) best_effort(write_all(file->get(), meminfo_for(total_bytes_, memory_stat)));
}

void MemoryView::refresh() {
  std::string text(4 * KiB, '\0');
  const ssize_t count = pread(wire::inherited::memory_stat, text.data(), text.size(), 0);
  if (count > 0) show(std::string_view(text).substr(0, count));
}

void MemoryView::before_command() {
  if (seconds_since(shown_at_) >= stale_seconds) refresh();
  if (!std::exchange(is_refreshing_, true)) keep_refreshing();
}

void MemoryView::keep_refreshing() {
  timer_.start(refresh_seconds, [this] {
    is_refreshing_ = is_busy_();
    if (!is_refreshing_) return;
    refresh();
    keep_refreshing();
  });
}

}  // namespace dsec::guest
