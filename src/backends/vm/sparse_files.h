#pragma once

#include <functional>

#include "base/fd.h"
#include "base/result.h"
#include "wire/machine.h"

// A machine's memory and disks as files, which are mostly holes. Every call blocks.
namespace dsec::backends {

using MayGoOn = std::function<Result<>()>;

// Where `file` has data. Holes shorter than `least_hole` count as data.
Result<std::vector<wire::Extent>> extents_of(const Fd& file, int64_t least_hole);

// To a new file. It shares the blocks where the file system can.
Result<> copy_sparsely(const std::string& from, const std::string& to, const MayGoOn& may_go_on);

// Memory of a process that stands still: private, and with a file's `backed` extents mapped in it.
struct MemoryRegion {
  const Fd& process;  // its directory in /proc
  uint64_t address = 0;
  int64_t size = 0;
  std::vector<wire::Extent> backed;
};

// To a new file. It reads only what is backed or has been touched.
Result<> save_memory(const MemoryRegion& region, const std::string& to, const MayGoOn& may_go_on);

}  // namespace dsec::backends
