// When an ended sandbox's history is let go.

#include <sys/stat.h>

#include <algorithm>

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "node/history/annotations.h"
#include "node/history/trajectories.h"

namespace dsec::node {
namespace {

constexpr double prune_seconds = 600;

struct StoredLog {
  std::string sandbox;
  double written_at;
  uint64_t bytes;
};

// Oldest first.
Result<std::vector<StoredLog>> list_logs(const std::string& dir) {
  DSEC_ASSIGN(const Fd shelf, open_dir(AT_FDCWD, dir));
  DSEC_ASSIGN(std::vector<std::string> names, list_names(shelf.get(), "."));
  std::vector<StoredLog> logs;
  for (std::string& name : names) {
    struct stat status = {};
    if (fstatat(shelf.get(), name.c_str(), &status, 0) != 0) continue;
    const double written_at = static_cast<double>(status.st_mtim.tv_sec) +
                              (static_cast<double>(status.st_mtim.tv_nsec) / 1e9);
    logs.push_back({std::move(name), written_at, static_cast<uint64_t>(status.st_blocks) * 512});
  }
  std::ranges::sort(logs, {}, &StoredLog::written_at);
  return logs;
}

}  // namespace

Task<> Trajectories::keep_pruning() {
  const uint64_t slack_bytes = settings_.trajectory_store_mb * MiB / 16;
  for (Deadline due = Clock::now();;) {
    close_unused();
    if (Clock::now() >= due || shelf_.bytes_written > slack_bytes) {
      shelf_.bytes_written = 0;
      auto work = [&] { return prune(); };
      const Result<> pruned = co_await pruner_.run(work);
      if (!pruned) log_warning("old trajectories were not removed: " + pruned.error().message);
      due = after_seconds(prune_seconds);
    }
    co_await sleep_until(after_seconds(1));
  }
}

void Trajectories::close_unused() {
  const std::lock_guard lock(mutex_);
  std::erase_if(open_, [&](const auto& entry) {
    return entry.second.use_count() == 1 && !lifecycle_.registry().find(entry.first);
  });
}

Result<> Trajectories::prune() {
  DSEC_ASSIGN(const std::vector<StoredLog> logs, list_logs(shelf_.dir));
  // In this order: a worker's sandbox is live until its result pins it.
  std::set<std::string> live;
  for (const SandboxPtr& sandbox : lifecycle_.registry().all()) live.insert(sandbox->id());
  DSEC_ASSIGN(const std::set<std::string> pinned, pins_());
  uint64_t total = 0;
  for (const StoredLog& log : logs) total += log.bytes;
  const double cutoff = unix_seconds() - (static_cast<double>(settings_.trajectory_hours) * 3600);

  for (const StoredLog& log : logs) {
    const bool needs_room = total > settings_.trajectory_store_mb * MiB;
    if (stopping_ || (!needs_room && log.written_at >= cutoff)) break;
    if (live.contains(log.sandbox) || pinned.contains(log.sandbox)) continue;
    if (!needs_room) {
      // It may have been paused for days before it ended.
      DSEC_ASSIGN(const std::optional<Record> record, records_.find(log.sandbox));
      if (record && record->info.ended_at >= cutoff) continue;
    }
    if (const std::lock_guard lock(mutex_); open_.contains(log.sandbox)) continue;
    DSEC_TRY(erase_annotations(store_, log.sandbox));
    DSEC_TRY(DSEC_SYS("remove a trajectory", unlink(concat(shelf_.dir, "/", log.sandbox).c_str())));
    total -= log.bytes;
  }
  return {};
}

}  // namespace dsec::node
