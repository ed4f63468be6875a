#include "node/density/disk_watch.h"

#include <sys/stat.h>

#include <set>

#include "backends/jail_parts.h"
#include "base/file.h"
#include "base/log.h"
#include "base/spare_room.h"
#include "base/text.h"
#include "jail/cgroup_tree.h"
#include "jail/lost_writes.h"
#include "jail/scratch_disks.h"

namespace dsec::node {
namespace {

constexpr double search_seconds = 1;

}  // namespace

// An empty file needs no block. Its time is that of the shortage's start.
std::string DiskWatch::marker() const { return state_dir_ + "/out-of-disk"; }

void DiskWatch::inherit_shortage() {
  struct stat status = {};
  if (stat(marker().c_str(), &status) != 0) return;
  // The kernel's stamp is coarse, and the disk was full before anybody looked.
  const auto began = static_cast<double>(status.st_mtime - 1);
  lifecycle_.shortages().note(Resource::disk, {began, unix_seconds()});
  is_short_ = is_marked_ = true;
}

void DiskWatch::look(DiskSpace disk) {
  // Early, since the rest of the disk can fill and be freed between two looks.
  if (!admits_sandboxes(disk)) {
    jail::ScratchDisks& disks = backend_.jail().disks;
    if (const auto cells = disks.list_cells()) disks.suspect_of_lost_writes(*cells);
  }
  if (is_out_of_disk(disk) && !is_marked_) {
    const auto mark = [&] { return open_at(AT_FDCWD, marker(), O_WRONLY | O_CREAT, 0600); };
    is_marked_ = with_spare_room(state_dir_, 0, mark).has_value();
  }
  const bool was_short = std::exchange(is_short_, refuses_commands(disk));
  must_search_ = must_search_ || is_short_;
  if (must_search_ && (Clock::now() >= next_search_ || (was_short && !is_short_))) {
    const Result<> done = evict_the_damaged();
    if (!done) log_warning("cannot look for lost writes: " + done.error().message);
    must_search_ = is_short_ || !done;
    next_search_ = after_seconds(search_seconds);
  }
  // Not every file system can, and such a node does without.
  if (admits_sandboxes(disk)) best_effort(keep_spare_room(state_dir_, disk.bytes));
}

void DiskWatch::note_saved() {
  if (!is_short_ && std::exchange(is_marked_, false)) unlink(marker().c_str());
}

Result<> DiskWatch::evict_the_damaged() {
  const backends::JailParts parts = backend_.jail();
  DSEC_ASSIGN(const std::vector<std::string> cells, parts.disks.list_cells());
  DSEC_ASSIGN(const std::vector<std::string> found,
              jail::find_lost_writes(parts.keeper, state_dir_, cells, !is_short_));
  // A kept disk is not evicted, but refused to whoever reads it.
  parts.disks.suspect_of_lost_writes(found);
  std::set<std::string> damaged(found.begin(), found.end());
  for (const SandboxPtr& sandbox : lifecycle_.registry().all()) {
    // The sweep carries it out.
    if (damaged.erase(sandbox->handle()) > 0 &&
        sandbox->amend([](Record& record) { mark_ended(record, EndReason::evicted); }))
      log_warning(concat("sandbox ", sandbox->id(), " evicted: the full disk lost its writes"));
  }
  // The rest were prepared ahead. A create passes over a cell whose process has gone.
  for (const std::string& cell : damaged) DSEC_TRY(parts.cgroups.remove_cell(cell));
  return {};
}

}  // namespace dsec::node
