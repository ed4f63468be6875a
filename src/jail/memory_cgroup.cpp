#include "jail/memory_cgroup.h"

#include <sys/file.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <thread>

#include "base/defer.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"

namespace dsec::jail {
namespace {

constexpr long reclaim_slice_ns = 50'000'000;

// Usage is counted in batches, so a smaller fall may be none.
constexpr uint64_t least_progress = 256 * KiB;

// For a disk that is still writing pages out.
constexpr double reclaim_patience_seconds = 2;

// A kernel built without swap accounting has no such file.
Result<> write_if_present(int dir, const std::string& file, std::string_view value) {
  Result<> written = write_control(dir, file, value);
  return failed_with(written, ENOENT) ? Result<>() : written;
}

// The kernel reclaims inside the write, and only a signal makes it stop. False if one did.
Result<bool> write_for_a_slice(int control, std::string_view value) {
  struct sigaction interrupt = {};
  interrupt.sa_handler = [](int /*signal*/) {};
  DSEC_TRY(DSEC_SYS("sigaction", sigaction(SIGURG, &interrupt, nullptr)));

  sigevent to_this_thread = {};
  to_this_thread.sigev_notify = SIGEV_THREAD_ID;
  to_this_thread.sigev_signo = SIGURG;
  to_this_thread._sigev_un._tid = gettid();
  timer_t timer = {};
  DSEC_TRY(DSEC_SYS("make a timer", timer_create(CLOCK_MONOTONIC, &to_this_thread, &timer)));
  const Defer remove_timer([&] { timer_delete(timer); });
  // It repeats, since the first signal may come before the write.
  const itimerspec slices = {.it_interval = {.tv_nsec = reclaim_slice_ns},
                             .it_value = {.tv_nsec = reclaim_slice_ns}};
  DSEC_TRY(DSEC_SYS("set a timer", timer_settime(timer, 0, &slices, nullptr)));

  // EAGAIN says that less was freed than was asked for.
  if (pwrite(control, value.data(), value.size(), 0) >= 0 || errno == EAGAIN) return true;
  if (errno == EINTR) return false;
  return system_failure("reclaim memory", errno);
}

}  // namespace

Result<> MemoryCgroup::set_limit(uint64_t bytes) const {
  return write_control(dir_.get(), is_v2_ ? "memory.max" : "memory.limit_in_bytes", concat(bytes));
}

Result<> MemoryCgroup::forbid_swap() const {
  return is_v2_ ? write_if_present(dir_.get(), "memory.swap.max", "0")
                : write_control(dir_.get(), "memory.swappiness", "0");
}

// Bounded by the limit, or each pause would make room for as much again.
Result<> MemoryCgroup::allow_swap() const {
  DSEC_ASSIGN(const uint64_t limit, read_number(is_v2_ ? "memory.max" : "memory.limit_in_bytes"));
  if (is_v2_) return write_if_present(dir_.get(), "memory.swap.max", concat(limit));
  DSEC_TRY(write_if_present(dir_.get(), "memory.memsw.limit_in_bytes", concat(limit)));
  return write_control(dir_.get(), "memory.swappiness", "100");
}

Result<uint64_t> MemoryCgroup::read_number(const std::string& file) const {
  DSEC_ASSIGN(const std::string text, read_file(dir_.get(), file));
  if (const auto number = parse_number<uint64_t>(trim(text))) return *number;
  return platform_fault(concat(file, " holds ", quote(text), ", not a number"));
}

uint64_t MemoryCgroup::statistic(std::string_view key) const {
  return find_counter(read_file(dir_.get(), "memory.stat").value_or(""), key).value_or(0);
}

Result<uint64_t> MemoryCgroup::used_bytes() const {
  return read_number(is_v2_ ? "memory.current" : "memory.usage_in_bytes");
}

uint64_t MemoryCgroup::swapped_bytes() const {
  return is_v2_ ? read_number("memory.swap.current").value_or(0) : statistic("swap");
}

uint64_t MemoryCgroup::cache_bytes() const {
  const std::string stat = read_file(dir_.get(), "memory.stat").value_or("");
  const std::string_view prefix = is_v2_ ? "" : "total_";
  return find_counter(stat, concat(prefix, "active_file")).value_or(0) +
         find_counter(stat, concat(prefix, "inactive_file")).value_or(0);
}

MemoryCgroup::Allowance MemoryCgroup::narrow(Allowance host) const {
  const std::string limit_file = is_v2_ ? "memory.max" : "memory.limit_in_bytes";
  Allowance tightest = host;
  Result<Fd> dir = open_dir(dir_.get(), ".");
  while (dir && faccessat(dir->get(), limit_file.c_str(), F_OK, 0) == 0) {
    const MemoryCgroup level(std::move(*dir), is_v2_);
    // Past v2's memory.high nothing is killed, but all beneath it is slowed to a crawl.
    const uint64_t limit = std::min(level.read_number(limit_file).value_or(UINT64_MAX),
                                    level.read_number("memory.high").value_or(UINT64_MAX));
    if (limit < host.total_bytes) {
      const uint64_t free = limit - std::min(level.used_bytes().value_or(0), limit);
      tightest.total_bytes = std::min(tightest.total_bytes, limit);
      tightest.available_bytes = std::min(tightest.available_bytes, free + level.cache_bytes());
    }
    dir = open_dir(level.dir_.get(), "..");
  }
  return tightest;
}

Result<> MemoryCgroup::reclaim(const std::function<bool()>& is_wanted) const {
  DSEC_ASSIGN(const Fd control,
              open_at(dir_.get(), is_v2_ ? "memory.reclaim" : "memory.force_empty", O_WRONLY));
  // One at a time, or the first to finish would forbid the other's swapping.
  DSEC_TRY(DSEC_SYS("lock a cgroup", flock(control.get(), LOCK_EX)));
  const Defer forbid_again([&] { best_effort(forbid_swap()); });
  DSEC_TRY(allow_swap());

  DSEC_ASSIGN(uint64_t lowest, used_bytes());
  Deadline give_up = after_seconds(reclaim_patience_seconds);
  while (is_wanted() && Clock::now() < give_up) {
    DSEC_ASSIGN(const bool tried_all, write_for_a_slice(control.get(), concat(lowest)));
    DSEC_ASSIGN(const uint64_t used, used_bytes());
    if (used + least_progress <= lowest) {
      lowest = used;
      give_up = after_seconds(reclaim_patience_seconds);
    } else if (tried_all) {
      // A page that is being written is freed only by a later round.
      if (statistic(is_v2_ ? "file_writeback" : "writeback") == 0) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
  return {};
}

}  // namespace dsec::jail
