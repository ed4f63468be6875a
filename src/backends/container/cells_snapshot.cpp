// How a cell is held still while its changes are read.

#include "backends/container/cells.h"
#include "backends/container/change_reader.h"
#include "base/defer.h"
#include "base/text.h"
#include "jail/freezer.h"

namespace dsec::backends {
namespace {

// Longer than a read of a layer usually waits for the store.
constexpr int freeze_seconds = 120;

}  // namespace

Result<bool> Cells::snapshot(const std::string& cell, const SnapshotJob& job,
                             layers::erofs::Tree& tree, layers::erofs::DataSink& data) {
  ChangeReader reader(job, tree, data);
  DSEC_TRY(read_disk(cell, job, reader));
  // This may wait for the store, and needs neither the processes stopped nor the disk.
  DSEC_TRY(reader.fill_renamed_directories());
  return reader.found_changes();
}

Result<> Cells::read_disk(const std::string& cell, const SnapshotJob& job, ChangeReader& reader) {
  DSEC_ASSIGN(const jail::LowerLayers held, mount_layers(job.layers));
  std::unique_lock lock(mutex_);
  being_read_.insert(cell);
  lock.unlock();
  const Defer allow_halt([&] {
    const std::lock_guard again(mutex_);
    being_read_.erase(cell);
    read_ended_.notify_all();
  });
  DSEC_TRY(job.may_go_on());

  const std::string disk = jail::ScratchDisks::overlay_dir(cell);
  DSEC_ASSIGN(Fd lower, jail::open_lower_view(keeper_, held, disk));
  DSEC_ASSIGN(const Fd upper, jail::open_upper_dir(keeper_, disk));

  DSEC_TRY(job.before_pause());
  const Defer resumed([&] { job.after_pause(); });
  jail::Freezer freezer;
  const Deadline give_up = after_seconds(freeze_seconds);
  DSEC_TRY(freezer.freeze(cgroups_.v2(), cell, [&]() -> Result<> {
    if (Clock::now() < give_up) return job.may_go_on();
    return caused_by(
        Cause::sandbox,
        system_failure(concat("wait ", freeze_seconds, " s for its processes to stop"), ETIMEDOUT));
  }));
  return reader.read_upper(upper, std::move(lower));
}

Result<> Cells::thaw(const std::string& cell) const {
  return jail::Freezer::thaw(cgroups_.v2(), cell);
}

}  // namespace dsec::backends
