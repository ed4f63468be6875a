#pragma once

#include <span>

#include "jail/keeper.h"

namespace dsec::jail {

struct HostMount {
  std::string top;      // a directory that the operator has listed
  std::string beneath;  // no link on this path may lead out of that
  std::string target;
  bool writable = false;
};

// Into the sandbox of the process `pidfd`, in which nothing has run. Blocking.
Result<> add_host_mounts(std::span<const HostMount> mounts, const Keeper& keeper, const Fd& pidfd);

}  // namespace dsec::jail
