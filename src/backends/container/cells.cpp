#include "backends/container/cells.h"

#include <sys/syscall.h>

#include <algorithm>

#include "base/defer.h"
#include "base/file.h"
#include "base/syscall.h"
#include "egress/process.h"

namespace dsec::backends {
namespace {

std::string cgroup_record(const std::string& state_dir) { return state_dir + "/cgroups"; }
std::string loop_record(const std::string& state_dir) { return state_dir + "/loop-devices"; }

Result<GuestSockets> open_socket_dir(const std::string& state_dir) {
  const std::string path = state_dir + "/sockets";
  DSEC_TRY(make_dir(AT_FDCWD, path, 0700));
  return GuestSockets::open(path);
}

}  // namespace

Cells::Cells(const ContainerOptions& options, jail::Programs programs, jail::CgroupTree cgroups,
             jail::Keeper keeper, GuestSockets sockets, Fd state_dir)
    : programs_(std::move(programs)),
      cgroups_(std::move(cgroups)),
      keeper_(std::move(keeper)),
      sockets_(std::move(sockets)),
      loops_(loop_record(options.state_dir)),
      disks_(keeper_, loops_, std::move(state_dir)),
      directories_(keeper_, options.state_dir),
      soft_limits_(directories_, cgroups_),
      layers_(keeper_, loops_),
      spawners_(programs_, cgroups_, options.spawners),
      merges_pages_(options.merges_pages),
      has_directory_disks_(options.has_directory_disks) {}

Result<std::unique_ptr<Cells>> Cells::open(const ContainerOptions& options) {
  DSEC_ASSIGN(jail::Programs programs, jail::Programs::load());
  DSEC_ASSIGN(jail::CgroupTree cgroups,
              jail::CgroupTree::open(cgroup_record(options.state_dir), "dsec-" + options.node,
                                     options.cgroup_parent));
  DSEC_ASSIGN(jail::Keeper keeper, jail::Keeper::open(programs, cgroups));
  DSEC_ASSIGN(GuestSockets sockets, open_socket_dir(options.state_dir));
  DSEC_ASSIGN(Fd state_dir, open_dir(AT_FDCWD, options.state_dir));
  auto cells = std::make_unique<Cells>(options, std::move(programs), std::move(cgroups),
                                       std::move(keeper), std::move(sockets), std::move(state_dir));
  if (options.has_directory_disks) DSEC_TRY(cells->directories_.enable());
  DSEC_TRY(cells->layers_.recover());
  DSEC_TRY(cells->spawners_.start());
  DSEC_TRY(cells->open_gateway(options));
  return cells;
}

Result<> Cells::destroy_all(const std::string& state_dir) {
  DSEC_TRY(jail::CgroupTree::destroy(cgroup_record(state_dir)));
  egress::remove_gateway_files(state_dir);
  DSEC_ASSIGN(const GuestSockets sockets, open_socket_dir(state_dir));
  DSEC_ASSIGN(const auto cells, sockets.list_cells());
  for (const std::string& cell : cells) sockets.remove(cell);
  DSEC_TRY(jail::DirectoryDisks::remove_all(state_dir));
  return jail::LoopDevices::remove_added(loop_record(state_dir));
}

Result<Fd> Cells::open_of_guest(const std::string& cell, Result<Fd> (*open)(pid_t guest)) const {
  DSEC_ASSIGN(const std::vector<pid_t> guests, cgroups_.processes_in("guests/" + cell));
  for (const pid_t pid : guests) {
    Result<Fd> opened = open(pid);
    // Asked again: a pid that was reused meanwhile would have us change the host's routes or
    // mounts.
    DSEC_ASSIGN(const std::vector<pid_t> still, cgroups_.processes_in("guests/" + cell));
    if (std::ranges::count(still, pid) > 0) return opened;
  }
  return platform_fault("its guest has ended");
}

Result<Fd> Cells::open_guest(const std::string& cell) const {
  return open_of_guest(
      cell, [](pid_t pid) { return DSEC_SYS_FD("pidfd_open", syscall(SYS_pidfd_open, pid, 0)); });
}

void Cells::adopt(const std::string& cell) {
  const Result<std::vector<pid_t>> guest = cgroups_.processes_in("guests/" + cell);
  if (!guest || guest->empty()) return;
  if (const auto limit = directories_.limit_of(cell)) soft_limits_.add(cell, *limit);
  jail::LowerLayers held = {.images = layers_.hold_root_of(guest->front())};
  const std::lock_guard lock(mutex_);
  layers_in_use_[cell] = std::move(held);
}

Defer<std::function<void()>> Cells::hold_off_halt(const std::string& cell) {
  const std::lock_guard lock(mutex_);
  return Defer<std::function<void()>>([this, entry = being_read_.insert(cell)] {
    const std::lock_guard again(mutex_);
    being_read_.erase(entry);
    read_ended_.notify_all();
  });
}

Result<> Cells::halt(const std::string& cell) {
  std::unique_lock lock(mutex_);
  read_ended_.wait(lock, [&] { return !being_read_.contains(cell); });
  lock.unlock();
  DSEC_TRY(cgroups_.remove_cell(cell));
  soft_limits_.remove(cell);
  gateway_->detach(cell);
  sockets_.remove(cell);
  lock.lock();
  layers_in_use_.erase(cell);
  return {};
}

Result<> Cells::remove(const std::string& cell) {
  DSEC_TRY(halt(cell));
  DSEC_TRY(directories_.remove(cell));
  return disks_.remove(cell);
}

Result<std::set<std::string>> Cells::list() const {
  std::set<std::string> cells;
  for (const auto& part : {cgroups_.list_cells(), disks_.list_cells(), directories_.list_cells(),
                           sockets_.list_cells()}) {
    DSEC_TRY(part);
    cells.insert(part->begin(), part->end());
  }
  return cells;
}

}  // namespace dsec::backends
