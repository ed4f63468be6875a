#include "jail/scratch_disks.h"

#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <cstdio>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "jail/ids.h"
#include "jail/lost_writes.h"
#include "jail/mount.h"

namespace dsec::jail {
namespace {

constexpr size_t most_templates = 64;

// Below this, running sandboxes need the rest more than a new one does.
constexpr uint64_t least_free_bytes = 256 * MiB;

// A flush would promise nothing: after a crash of the host the disk is gone.
constexpr const char* mount_options =
    "nobarrier,noinit_itable,no_prefetch_block_bitmaps,noauto_da_alloc,errors=continue";

// Unmounting writes out all that is dirty, only for it to be deleted. Shutting down spares that,
// but raises a kernel alert, so it is kept for disks where it pays.
void drop_unwritten_data(const std::string& path) {
  constexpr uint64_t worthwhile = 64 * MiB;
  constexpr unsigned long shut_down = _IOR('X', 125, uint32_t);  // EXT4_IOC_SHUTDOWN
  constexpr uint32_t without_flush = 2;
  const Result<Fd> root = open_dir(AT_FDCWD, path);
  struct statfs usage{};
  if (root && fstatfs(root->get(), &usage) == 0 &&
      (usage.f_blocks - usage.f_bfree) * usage.f_bsize > worthwhile) {
    ioctl(root->get(), shut_down, &without_flush);
  }
}

// Or the first allocation builds the bitmaps of every block group, at a cost in time and memory.
void stop_bitmap_prefetch(const Fd& sys_fs, const Fd& device) {
  loop_info64 loop{};
  if (ioctl(device.get(), LOOP_GET_STATUS64, &loop) != 0) return;
  best_effort(
      write_control(sys_fs.get(), concat("ext4/loop", loop.lo_number, "/mb_prefetch"), "1"));
}

std::string mount_point(const std::string& cell) { return "/disks/" + cell; }

}  // namespace

std::string ScratchDisks::overlay_dir(const std::string& cell) { return mount_point(cell) + "/rw"; }

Result<std::shared_ptr<const DiskTemplate>> ScratchDisks::template_for(uint64_t size_bytes) {
  const std::lock_guard lock(mutex_);
  if (!templates_.contains(size_bytes)) {
    DSEC_ASSIGN(DiskTemplate made, DiskTemplate::make(size_bytes));
    if (templates_.size() == most_templates) templates_.clear();
    templates_[size_bytes] = std::make_shared<DiskTemplate>(std::move(made));
  }
  return templates_[size_bytes];
}

Result<> ScratchDisks::make(const std::string& cell, uint64_t size_bytes) {
  struct statfs host{};
  DSEC_TRY(DSEC_SYS("statfs", fstatfs(dir_.get(), &host)));
  if (host.f_bavail * host.f_bsize < least_free_bytes)
    return overloaded("the state directory's disk is nearly full");
  DSEC_ASSIGN(const auto blank, template_for(size_bytes));
  DSEC_ASSIGN(const Fd file, open_at(dir_.get(), ".", O_TMPFILE | O_RDWR, 0600));
  DSEC_TRY(DSEC_SYS("size a disk", ftruncate(file.get(), static_cast<off_t>(size_bytes))));
  DSEC_ASSIGN(const Fd device, loops_.attach(file));
  // Into the device's page cache, where ext4 finds it. Attaching would wait for a written file to
  // reach the host's disk, and ext4 would then read it back.
  DSEC_TRY(blank->write_to(device));
  const std::string root = mount_point(cell);
  DSEC_ASSIGN(const Fd tunables, open_dir(AT_FDCWD, "/sys/fs"));
  return keeper_.visit([&]() -> Result<> {
    DSEC_TRY(make_dir(AT_FDCWD, root));
    DSEC_TRY(mount_new("ext4", path_of(device.get()), root, MS_NODEV | MS_NOATIME, mount_options));
    stop_bitmap_prefetch(tunables, device);
    // ext4 would spread new top-level directories over its block groups, and load each of those.
    const std::string dir = overlay_dir(cell);
    DSEC_TRY(DSEC_SYS("rename", rename((root + "/lost+found").c_str(), dir.c_str())));
    DSEC_TRY(make_dir(AT_FDCWD, dir + "/work"));
    DSEC_TRY(make_dir(AT_FDCWD, dir + "/upper"));
    return give_to_sandbox_root(AT_FDCWD, dir + "/upper");
  });
}

Result<> ScratchDisks::remove(const std::string& cell) {
  {
    const std::lock_guard lock(suspects_mutex_);
    suspects_.erase(cell);
  }
  return keeper_.visit([&] {
    drop_unwritten_data(mount_point(cell));
    return unmount_and_remove(mount_point(cell));
  });
}

Result<std::vector<std::string>> ScratchDisks::list_cells() const {
  std::vector<std::string> cells;
  DSEC_TRY(keeper_.visit([&]() -> Result<> {
    DSEC_ASSIGN(cells, list_names(AT_FDCWD, "/disks"));
    return {};
  }));
  return cells;
}

void ScratchDisks::suspect_of_lost_writes(const std::vector<std::string>& cells) {
  const std::lock_guard lock(suspects_mutex_);
  suspects_.insert(cells.begin(), cells.end());
}

Result<> ScratchDisks::check_has_lost_nothing(const std::string& cell) {
  if (const std::lock_guard lock(suspects_mutex_); !suspects_.contains(cell)) return {};
  DSEC_ASSIGN(const auto damaged, find_lost_writes(keeper_, path_of(dir_.get()), {cell}, true));
  if (damaged.empty()) return {};
  return platform_fault("the node's disk was full and lost its writes");
}

}  // namespace dsec::jail
