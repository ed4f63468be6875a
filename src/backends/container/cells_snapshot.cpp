// How a cell is held still while its changes are read.

#include <algorithm>

#include "backends/container/cells.h"
#include "backends/container/change_reader.h"
#include "backends/container/overlay_comparison.h"
#include "base/defer.h"
#include "base/file.h"

namespace dsec::backends {
namespace {

using Work = std::function<Result<>()>;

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
  const auto allow_halt = hold_off_halt(cell);
  DSEC_TRY(job.may_go_on());

  DSEC_ASSIGN(const ComparedTrees trees,
              open_trees(keeper_, jail::ScratchDisks::overlay_dir(cell), now, baseline));
  OverlayComparison comparison(trees, job, tree, data);
  const Work examine = [&] { return job.baseline->examine(comparison); };
  const Result<> examined = job.is_halted ? examine() : while_frozen(cell, job, examine);
  DSEC_TRY(disks_.check_has_lost_nothing(cell));
  DSEC_TRY(examined);
  return !tree.root().children.empty() || !tree.root().whiteouts.empty();
}

Result<> Cells::read_disk(const std::string& cell, const SnapshotJob& job, ChangeReader& reader) {
  DSEC_ASSIGN(const jail::LowerLayers held, mount_layers(job.layers));
  const auto allow_halt = hold_off_halt(cell);
  DSEC_TRY(job.may_go_on());

  const std::string disk = jail::ScratchDisks::overlay_dir(cell);
  DSEC_ASSIGN(Fd lower, jail::open_lower_view(keeper_, held, disk));
  DSEC_ASSIGN(const Fd upper, jail::open_upper_dir(keeper_, disk));
  const Work read = [&] { return reader.read_upper(upper, std::move(lower)); };
  Result<> done = job.is_halted ? read() : while_frozen(cell, job, read);
  // First, since damage can also fail the read in a way that looks like the sandbox's doing.
  DSEC_TRY(disks_.check_has_lost_nothing(cell));
  return done;
}

Result<> Cells::while_frozen(const std::string& cell, const SnapshotJob& job,
                             const Work& work) const {
  DSEC_TRY(job.before_pause());
  const Defer resumed([&] { job.after_pause(); });
  jail::Freezer freezer;
  DSEC_TRY(freeze(cell, freezer, job.may_go_on));
  return work();
}

}  // namespace dsec::backends
