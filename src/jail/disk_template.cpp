#include "jail/disk_template.h"

#include <sys/mman.h>

#include "base/syscall.h"
#include "jail/subprocess.h"

namespace dsec::jail {
namespace {

constexpr off_t block_size = 4096;

// No journal and no spare superblocks: the disk does not outlive the kernel that has it mounted.
// All is spelled out, so that the host's mke2fs.conf changes nothing. Without large_dir a sandbox
// can fill a directory's index, and the warning of that would pass for a lost write.
constexpr const char* features =
    "none,extent,flex_bg,sparse_super,sparse_super2,large_file,huge_file,dir_index,dir_nlink,"
    "large_dir,filetype,ext_attr,extra_isize,uninit_bg";
constexpr const char* extended = "num_backup_sb=0,lazy_itable_init=1,nodiscard";

}  // namespace

Result<DiskTemplate> DiskTemplate::make(uint64_t size_bytes) {
  DSEC_ASSIGN(const std::string mke2fs, find_tool("mke2fs", "e2fsprogs"));
  DSEC_ASSIGN(const Fd file, DSEC_SYS_FD("memfd_create", memfd_create("disk", MFD_CLOEXEC)));
  DSEC_TRY(DSEC_SYS("size a disk", ftruncate(file.get(), static_cast<off_t>(size_bytes))));
  DSEC_TRY(run_tool({mke2fs, "-qF", "-b4096", "-I256", "-i8192", "-m0", "-G16", "-O", features,
                     "-E", extended, "/proc/self/fd/3"},
                    {file.get()}));
  DiskTemplate made;
  DSEC_TRY(made.read_from(file));
  return made;
}

Result<> DiskTemplate::read_from(const Fd& file) {
  std::string block(block_size, '\0');
  for (off_t offset = 0;; offset += block_size) {
    const Result<off_t> data = DSEC_SYS("seek", lseek(file.get(), offset, SEEK_DATA));
    if (failed_with(data, ENXIO)) return {};
    DSEC_ASSIGN(offset, data);
    DSEC_TRY(DSEC_SYS("read", pread(file.get(), block.data(), block.size(), offset)));
    if (block.find_first_not_of('\0') == std::string::npos) continue;
    if (runs_.empty() || runs_.back().offset + std::ssize(runs_.back().bytes) != offset) {
      runs_.push_back({offset, {}});
    }
    runs_.back().bytes += block;
  }
}

Result<> DiskTemplate::write_to(const Fd& disk) const {
  for (const Run& run : runs_) {
    DSEC_ASSIGN(const size_t written,
                DSEC_SYS("write a disk",
                         pwrite(disk.get(), run.bytes.data(), run.bytes.size(), run.offset)));
    if (written != run.bytes.size()) return system_failure("write a disk", ENOSPC);
  }
  return {};
}

}  // namespace dsec::jail
