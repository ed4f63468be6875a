#pragma once

#include "jail/cgroup_tree.h"
#include "wire/machine.h"

namespace dsec::machine {

struct CellParts {
  Fd root;
  jail::CgroupTree::CellCgroups cgroups;
  Fd listener;
};

// Starts the guest with every capability, all of the machine's devices, and a disk for Docker.
Result<> start_privileged_cell(const wire::BootOrder& order, const Fd& guest_program,
                               const CellParts& parts);

}  // namespace dsec::machine
