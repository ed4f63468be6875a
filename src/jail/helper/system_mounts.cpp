#include "jail/helper/system_mounts.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>

#include "base/defer.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/helper/slot.h"
#include "jail/ids.h"
#include "jail/mount.h"
#include "wire/inherited.h"

namespace dsec::jail {
namespace {

constexpr unsigned long inert = MS_NOSUID | MS_NODEV | MS_NOEXEC;

// What runtimes and numeric libraries read. Hosts differ in which they have.
constexpr std::array shown_sys_paths = {"devices/system/cpu", "devices/system/node",
                                        "devices/virtual/net", "class/net",
                                        "kernel/mm/transparent_hugepage"};

constexpr std::array masked_proc_files = {
    "kcore",       "kmsg",       "kpagecgroup",   "kpagecount",    "kpageflags",
    "kallsyms",    "keys",       "key-users",     "latency_stats", "timer_list",
    "sched_debug", "interrupts", "sysrq-trigger", "cmdline"};
constexpr std::array masked_proc_dirs = {"acpi", "asound", "bus", "fs", "irq", "scsi"};

struct Device {
  const char* path;
  unsigned major;
  unsigned minor;
};
constexpr std::array devices = {Device{"/dev/null", 1, 3},    Device{"/dev/zero", 1, 5},
                                Device{"/dev/full", 1, 7},    Device{"/dev/random", 1, 8},
                                Device{"/dev/urandom", 1, 9}, Device{"/dev/tty", 5, 0}};
constexpr std::array dev_links = {
    std::pair{"/dev/fd", "/proc/self/fd"}, std::pair{"/dev/stdin", "/proc/self/fd/0"},
    std::pair{"/dev/stdout", "/proc/self/fd/1"}, std::pair{"/dev/stderr", "/proc/self/fd/2"},
    std::pair{"/dev/ptmx", "pts/ptmx"}};

// Terminals come from one pool of 4,096 for the whole host.
constexpr int most_terminals = 256;

Result<> make_dirs(const std::string& path) {
  if (const size_t slash = path.rfind('/'); slash > 0) DSEC_TRY(make_dirs(path.substr(0, slash)));
  return make_dir(AT_FDCWD, path);
}

Result<> cover_if_present(const std::string& source, const std::string& target) {
  Result<> covered = bind_mount(source, target);
  return failed_with(covered, ENOENT) ? Result<>() : covered;
}

Result<> make_dev_entries() {
  const mode_t usual_mask = umask(0);
  const Defer restore([&] { umask(usual_mask); });
  for (const Device& device : devices) {
    DSEC_TRY(
        DSEC_SYS("mknod", mknod(device.path, S_IFCHR | 0666, makedev(device.major, device.minor))));
    DSEC_TRY(give_to_sandbox_root(AT_FDCWD, device.path));
  }
  for (const auto& [path, target] : dev_links) DSEC_TRY(DSEC_SYS("symlink", symlink(target, path)));
  for (const auto& [path, mode] :
       {std::pair{"/dev/shm", 01777}, {"/dev/pts", 0711}, {"/dev/mqueue", 0755}}) {
    DSEC_TRY(make_dir(AT_FDCWD, path, mode));
    DSEC_TRY(give_to_sandbox_root(AT_FDCWD, path));
  }
  return {};
}

Result<> mount_devpts() {
  auto with_group = [](uint64_t gid) {
    return mount_new("devpts", "devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC,
                     concat("ptmxmode=0666,mode=0620,gid=", gid, ",max=", most_terminals));
  };
  constexpr gid_t tty_group = sandbox_root + 5;
  Result<> mounted = with_group(tty_group);
  // Older kernels want digits alone, that make an int when read as 64 bits: sign-extended.
  return failed_with(mounted, EINVAL) ? with_group(static_cast<int32_t>(tty_group)) : mounted;
}

Result<> move_into(const Fd& root_mount) {
  for (const char* name : {"proc", "sys", "dev"}) {
    DSEC_TRY(DSEC_SYS(concat("move /", name),
                      move_mount(AT_FDCWD, concat("/", name).c_str(), root_mount.get(), name, 0)));
  }
  DSEC_TRY(DSEC_SYS("fchdir", fchdir(root_mount.get())));
  DSEC_TRY(DSEC_SYS("chroot", chroot(".")));
  return {};
}

}  // namespace

Result<> make_shared_mounts() {
  for (const char* dir : {"/proc", "/dev", "/empty", stage_dir, "/sysfs", "/sys/fs/cgroup"})
    DSEC_TRY(make_dirs(dir));
  DSEC_TRY(bind_mount("/sys", "/sys"));
  DSEC_TRY(mount_new("sysfs", "sysfs", "/sysfs", inert));
  for (const char* path : shown_sys_paths) {
    const std::string source = concat("/sysfs/", path);
    if (access(source.c_str(), F_OK) != 0) continue;
    DSEC_TRY(make_dirs(concat("/sys/", path)));
    DSEC_TRY(bind_mount(source, concat("/sys/", path)));
  }
  return unmount_and_remove("/sysfs");
}

Result<> mount_proc(const std::string& options) {
  return mount_new("proc", "proc", "/proc", inert, options);
}

Result<DevHandles> mount_dev() {
  // Inodes count against the sandbox's memory. A limit on them could leave none for a shell's
  // FIFOs.
  DSEC_TRY(
      mount_new("tmpfs", "tmpfs", "/dev", MS_NOSUID,
                concat("mode=755,size=64m,nr_inodes=0,uid=", sandbox_root, ",gid=", sandbox_root)));
  DSEC_TRY(make_dev_entries());
  DSEC_TRY(bind_mount("/dev/shm", "/dev/shm"));
  DSEC_TRY(mount_new("mqueue", "mqueue", "/dev/mqueue", inert));

  DevHandles handles;
  DSEC_ASSIGN(handles.null, open_at(AT_FDCWD, "/dev/null", O_RDWR));
  DSEC_ASSIGN(handles.covered_dir, open_dir(AT_FDCWD, "/dev/pts"));
  DSEC_TRY(mount_devpts());
  DSEC_ASSIGN(handles.devpts, open_dir(AT_FDCWD, "/dev/pts"));
  return handles;
}

Result<> resize_shm(int64_t size_mb) {
  return mount_new("tmpfs", "tmpfs", "/dev", MS_REMOUNT | MS_NOSUID, concat("size=", size_mb, "m"));
}

Result<> restrict_proc() {
  for (const char* name : masked_proc_files)
    DSEC_TRY(cover_if_present("/dev/null", concat("/proc/", name)));
  for (const char* name : masked_proc_dirs)
    DSEC_TRY(cover_if_present("/empty", concat("/proc/", name)));
  DSEC_TRY(bind_mount("/proc/sys", "/proc/sys"));
  return make_read_only("/proc/sys");
}

Result<> show_file(const Fd& covered_dir, const char* name, const std::string& text,
                   const std::string& target) {
  DSEC_TRY(write_file(covered_dir.get(), name, text, 0444));
  DSEC_TRY(bind_mount(concat(path_of(covered_dir.get()), "/", name), target));
  return make_read_only(target);
}

Result<> show_own_meminfo(const Fd& covered_dir) {
  DSEC_TRY(show_file(covered_dir, wire::inherited::meminfo_name, "", "/proc/meminfo"));
  return give_to_sandbox_root(covered_dir.get(), wire::inherited::meminfo_name);
}

Result<> show_cpu_count(const CpuViews& cpus, size_t count, const Fd& covered_dir) {
  if (count >= cpus.host_count()) return {};
  DSEC_TRY(show_file(covered_dir, "cpuinfo", cpus.cpuinfo(count), "/proc/cpuinfo"));
  return show_file(covered_dir, "online", CpuViews::online(count),
                   "/sys/devices/system/cpu/online");
}

// pivot_root walks every thread of the host, so the root is stacked on the old one instead, as an
// init does over its initramfs. ".." from the top of that stack leads nowhere, and what lies
// beneath is the spawner's read-only tmpfs, with no host path in it.
Result<> enter_root(const Fd& root_mount) {
  DSEC_TRY(attach(root_mount, "/"));
  return move_into(root_mount);
}

Result<> enter_copy_of_root() {
  DSEC_TRY(bind_mount("/", "/"));
  // "/" is still the covered mount, and ".." leads to the top of the stack.
  DSEC_ASSIGN(const Fd copy, open_dir(AT_FDCWD, "/.."));
  return move_into(copy);
}

}  // namespace dsec::jail
