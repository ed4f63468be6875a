#include "machine/boot.h"

#include <linux/blkpg.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <thread>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "jail/mount.h"
#include "machine/layout.h"

namespace dsec::machine {
namespace {

constexpr double device_seconds = 60;

// Drivers find their devices in the background.
Result<std::string> await_device(std::string_view prefix) {
  for (const Deadline give_up = after_seconds(device_seconds); Clock::now() < give_up;) {
    DSEC_ASSIGN(const auto names, list_names(AT_FDCWD, "/dev"));
    for (const std::string& name : names) {
      if (name.starts_with(prefix)) return "/dev/" + name;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return platform_fault(concat("the device ", prefix, " did not appear"));
}

}  // namespace

Result<> load_drivers() {
  DSEC_TRY(make_dir(AT_FDCWD, "/dev"));
  DSEC_TRY(jail::mount_new("devtmpfs", "devtmpfs", "/dev", MS_NOSUID));
  DSEC_ASSIGN(auto names, list_names(AT_FDCWD, "/drivers"));
  std::ranges::sort(names);
  for (const std::string& name : names) {
    DSEC_ASSIGN(const Fd module, open_at(AT_FDCWD, "/drivers/" + name, O_RDONLY));
    const auto loaded = DSEC_SYS("load " + name, syscall(SYS_finit_module, module.get(), "", 0));
    if (!failed_with(loaded, ENODEV)) DSEC_TRY(loaded);  // it may be for another CPU
    unlink(("/drivers/" + name).c_str());
  }
  return {};
}

Result<Fd> open_port() {
  DSEC_ASSIGN(const std::string path, await_device("vport"));
  return open_at(AT_FDCWD, path, O_RDWR | O_NONBLOCK);
}

Result<std::string> LayerDevices::next_device(const wire::Extent& extent) {
  ++used_;
  // The first two disks are the sandbox's own.
  if (!are_memory_) return await_device("vd" + std::string(1, static_cast<char>('b' + used_)));
  if (used_ == 1) DSEC_TRY(await_device("pmem0"));
  DSEC_ASSIGN(const Fd whole, open_at(AT_FDCWD, "/dev/pmem0", O_RDONLY));
  blkpg_partition partition = {.start = extent.start, .length = extent.size, .pno = used_};
  blkpg_ioctl_arg request = {
      .op = BLKPG_ADD_PARTITION, .datalen = sizeof partition, .data = &partition};
  DSEC_TRY(DSEC_SYS("add a partition", ioctl(whole.get(), BLKPG, &request)));
  return concat("/dev/pmem0p", used_);
}

Result<Fd> LayerDevices::mount(const wire::MachineLayer& layer) {
  DSEC_ASSIGN(const std::string metadata, next_device(layer.metadata));
  std::vector<std::string> options = {"ro", "source=" + metadata};
  if (layer.data.size > 0) {
    DSEC_ASSIGN(const std::string data, next_device(layer.data));
    options.push_back("device=" + data);
  }
  if (are_memory_) options.emplace_back("dax=always");
  return jail::mount_detached("erofs", options, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV);
}

Result<> enter_system(LayerDevices& devices, const wire::MachineLayer& system) {
  DSEC_ASSIGN(const Fd root, devices.mount(system));
  DSEC_TRY(jail::attach(root, "/"));
  DSEC_TRY(DSEC_SYS("move /dev", move_mount(AT_FDCWD, "/dev", root.get(), "dev", 0)));
  DSEC_TRY(DSEC_SYS("fchdir", fchdir(root.get())));
  DSEC_TRY(DSEC_SYS("chroot", chroot(".")));
  constexpr unsigned long inert = MS_NOSUID | MS_NODEV | MS_NOEXEC;
  DSEC_TRY(jail::mount_new("proc", "proc", "/proc", inert));
  DSEC_TRY(jail::mount_new("sysfs", "sysfs", "/sys", inert));
  DSEC_TRY(jail::mount_new("cgroup2", "cgroup2", cgroup_root, inert));
  DSEC_TRY(jail::mount_new("tmpfs", "tmpfs", "/run", inert, "mode=700"));
  const rlimit files = {65536, 1 << 20};
  DSEC_TRY(DSEC_SYS("setrlimit", setrlimit(RLIMIT_NOFILE, &files)));
  return {};
}

Result<> start_reclaim(double seconds) {
  // Neither the free pages that a CPU keeps for itself nor unwritten ones can be given back.
  DSEC_TRY(write_control(AT_FDCWD, "/proc/sys/vm/percpu_pagelist_high_fraction", "1024"));
  const std::string centiseconds = concat(static_cast<int>(std::clamp(seconds * 50, 50.0, 500.0)));
  for (const char* name : {"dirty_expire_centisecs", "dirty_writeback_centisecs"})
    DSEC_TRY(write_control(AT_FDCWD, concat("/proc/sys/vm/", name), centiseconds));

  const Result<Fd> settings = open_dir(AT_FDCWD, "/sys/module/damon_reclaim/parameters");
  if (!settings) return {};
  struct sysinfo memory = {};
  DSEC_TRY(DSEC_SYS("sysinfo", sysinfo(&memory)));
  // It sleeps while more than this is free, so that an idle machine costs no CPU time.
  const uint64_t worthwhile = std::min<uint64_t>(32 * MiB / memory.mem_unit, memory.freeram / 2);
  const uint64_t free_per_mille = (memory.freeram - worthwhile) * 1000 / memory.totalram;
  const auto age_us = static_cast<uint64_t>(seconds * 1e6);
  const uint64_t round_us = std::clamp<uint64_t>(age_us / 2, 200'000, 4'000'000);
  const auto values = std::to_array<std::pair<const char*, uint64_t>>({
      {"min_age", age_us},
      {"aggr_interval", round_us},
      {"sample_interval", round_us / 10},
      {"max_nr_regions", 100},
      {"quota_ms", 0},  // it passes over the memory once in each `min_age`
      {"quota_sz", 0},
      {"wmarks_interval", round_us},
      {"wmarks_high", free_per_mille},
      {"wmarks_mid", free_per_mille},
      {"wmarks_low", 0},
      {"skip_anon", 1},  // there is no swap
      {"enabled", 1},
  });
  for (const auto& [name, value] : values) {
    Result<> set = write_control(settings->get(), name, concat(value));
    if (!failed_with(set, ENOENT)) DSEC_TRY(std::move(set));
  }
  return {};
}

}  // namespace dsec::machine
