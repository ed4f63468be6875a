// How a cell is held still while its changes are read.

#include <algorithm>

#include "backends/container/cells.h"
#include "backends/container/change_reader.h"
#include "backends/container/overlay_comparison.h"
#include "base/defer.h"
#include "base/file.h"
#include "base/text.h"
#include "jail/freezer.h"

namespace dsec::backends {
namespace {

// Longer than a read of a layer usually waits for the store.
constexpr int freeze_seconds = 120;

using Work = std::function<Result<>()>;

// For as long as the result lives.
auto hold_off_halt(const std::string& cell, std::mutex& mutex, std::set<std::string>& being_read,
                   std::condition_variable& read_ended) {
  const std::lock_guard lock(mutex);
  being_read.insert(cell);
  return Defer([&] {
    const std::lock_guard again(mutex);
    being_read.erase(cell);
    read_ended.notify_all();
  });
}

Result<> while_frozen(int cgroups, const std::string& cell, const SnapshotJob& job,
                      const Work& work) {
  DSEC_TRY(job.before_pause());
  const Defer resumed([&] { job.after_pause(); });
  jail::Freezer freezer;
  const Deadline give_up = after_seconds(freeze_seconds);
  DSEC_TRY(freezer.freeze(cgroups, cell, [&]() -> Result<> {
    if (Clock::now() < give_up) return job.may_go_on();
    return caused_by(
        Cause::sandbox,
        system_failure(concat("wait ", freeze_seconds, " s for its processes to stop"), ETIMEDOUT));
  }));
  return work();
}

Result<ComparedTrees> open_trees(const jail::Keeper& keeper, const std::string& disk,
                                 const jail::LowerLayers& now, const jail::LowerLayers& baseline) {
  ComparedTrees trees;
  DSEC_ASSIGN(trees.upper, jail::open_upper_dir(keeper, disk));
  DSEC_ASSIGN(trees.lower, jail::open_lower_view(keeper, now, disk));
  DSEC_ASSIGN(trees.baseline, now.snapshots == baseline.snapshots
                                  ? open_dir(trees.lower.get(), ".")
                                  : jail::open_lower_view(keeper, baseline, disk));
  const auto shared =
      std::ranges::mismatch(now.snapshots, baseline.snapshots).in1 - now.snapshots.begin();
  for (const jail::LowerLayers* side : {&now, &baseline}) {
    for (const auto& layer : std::span(side->snapshots).subspan(shared)) {
      DSEC_ASSIGN(trees.unshared.emplace_back(), jail::open_layer(keeper, layer));
    }
  }
  return trees;
}

}  // namespace

Result<bool> Cells::snapshot(const std::string& cell, const SnapshotJob& job,
                             layers::erofs::Tree& tree, layers::erofs::DataSink& data) {
  if (!job.baseline) {
    ChangeReader reader(job, tree, data);
    DSEC_TRY(read_disk(cell, job, reader));
    // This may wait for the store, and needs neither the processes stopped nor the disk.
    DSEC_TRY(reader.fill_renamed_directories());
    return reader.found_changes();
  }

  DSEC_ASSIGN(const jail::LowerLayers now, mount_layers(job.layers));
  DSEC_ASSIGN(jail::LowerLayers baseline, mount_layers({.snapshots = job.baseline->snapshots}));
  baseline.images = now.images;
  const auto allow_halt = hold_off_halt(cell, mutex_, being_read_, read_ended_);
  DSEC_TRY(job.may_go_on());

  DSEC_ASSIGN(const ComparedTrees trees,
              open_trees(keeper_, jail::ScratchDisks::overlay_dir(cell), now, baseline));
  OverlayComparison comparison(trees, job, tree, data);
  const Work examine = [&] { return job.baseline->examine(comparison); };
  DSEC_TRY(job.is_halted ? examine() : while_frozen(cgroups_.v2(), cell, job, examine));
  return !tree.root().children.empty() || !tree.root().whiteouts.empty();
}

Result<> Cells::read_disk(const std::string& cell, const SnapshotJob& job, ChangeReader& reader) {
  DSEC_ASSIGN(const jail::LowerLayers held, mount_layers(job.layers));
  const auto allow_halt = hold_off_halt(cell, mutex_, being_read_, read_ended_);
  DSEC_TRY(job.may_go_on());

  const std::string disk = jail::ScratchDisks::overlay_dir(cell);
  DSEC_ASSIGN(Fd lower, jail::open_lower_view(keeper_, held, disk));
  DSEC_ASSIGN(const Fd upper, jail::open_upper_dir(keeper_, disk));
  return while_frozen(cgroups_.v2(), cell, job,
                      [&] { return reader.read_upper(upper, std::move(lower)); });
}

Result<> Cells::thaw(const std::string& cell) const {
  return jail::Freezer::thaw(cgroups_.v2(), cell);
}

}  // namespace dsec::backends
