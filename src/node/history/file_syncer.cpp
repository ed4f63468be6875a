#include "node/history/file_syncer.h"

#include <condition_variable>

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"

namespace dsec::node {
namespace {

constexpr auto sync_interval = std::chrono::milliseconds(500);

Result<> sync_file(const std::string& path, bool waits) {
  const Result<Fd> file = open_at(AT_FDCWD, path, O_RDONLY);
  if (failed_with(file, ENOENT)) return {};
  if (!file) return Failure(file.error());
  DSEC_TRY(
      DSEC_SYS("sync " + path, waits ? fdatasync(file->get())
                                     : sync_file_range(file->get(), 0, 0, SYNC_FILE_RANGE_WRITE)));
  return {};
}

}  // namespace

FileSyncer::FileSyncer(std::string dir)
    : dir_(std::move(dir)), thread_([this](const std::stop_token& stop) { keep_syncing(stop); }) {}

void FileSyncer::note_written(const std::string& path) {
  const std::lock_guard lock(mutex_);
  written_.insert(path);
}

void FileSyncer::keep_syncing(const std::stop_token& stop) {
  std::condition_variable_any timer;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    timer.wait_for(lock, stop, sync_interval, [] { return false; });
    std::set<std::string> paths;
    paths.swap(written_);
    lock.unlock();
    if (!paths.empty()) sync(paths);
  }
}

void FileSyncer::sync(const std::set<std::string>& paths) const {
  // All are started first, so that one commit of the file system's journal covers them.
  for (const std::string& path : paths) best_effort(sync_file(path, false));
  Result<> outcome = sync_file(dir_, true);
  for (const std::string& path : paths) {
    if (Result<> synced = sync_file(path, true); !synced) outcome = std::move(synced);
  }
  if (!outcome) log_error("a trajectory may not be on the disk: " + outcome.error().message);
}

}  // namespace dsec::node
