#pragma once

#include "base/fd.h"
#include "jail/helper/cpu_views.h"

// A sandbox's /proc, /sys and /dev. They are built in the spawner's root, and moved into the
// sandbox's when that arrives.
namespace dsec::jail {

// In the spawner, once. /sys holds a few chosen parts of sysfs and nothing else.
Result<> make_shared_mounts();

Result<> mount_proc(const std::string& options = {});

struct DevHandles {
  Fd null;
  Fd covered_dir;  // see wire/inherited.h
  Fd devpts;
};

// /dev and /dev/shm are one tmpfs, since kernel memory grows with the count of superblocks.
Result<DevHandles> mount_dev();
Result<> resize_shm(int64_t size_mb);

// Hides or write-protects the parts of /proc that concern the host.
Result<> restrict_proc();

// Covers `target` with a read-only file, which is `name` in `covered_dir`.
Result<> show_file(const Fd& covered_dir, const char* name, const std::string& text,
                   const std::string& target);

// The guest fills the file in.
Result<> show_own_meminfo(const Fd& covered_dir);
Result<> show_cpu_count(const CpuViews& cpus, size_t count, const Fd& covered_dir);

// Makes `root_mount` the root for good, with the three in it.
Result<> enter_root(const Fd& root_mount);

// After that: does the same with a second mount of the root, which covers the first.
Result<> enter_copy_of_root();

}  // namespace dsec::jail
