#pragma once

#include <sys/types.h>

#include "base/result.h"
#include "model/id_range.h"

// Every sandbox has the same id map, so a layer is id-mapped once. It lies above 2^31, where no
// host has users.
namespace dsec::jail {

inline constexpr uid_t sandbox_root = 0x80000000;

// Each user namespace gets an owner of its own from the ids above the map, because the kernel
// charges per-user limits, such as inotify instances, to that owner.
inline constexpr uid_t first_owner = sandbox_root + sandbox_id_count;
inline constexpr uid_t owner_count = 0x00FF0000;

// Gives the map to the new user namespace of process `pid`, as /proc numbers it.
Result<> write_id_maps(pid_t pid);

Result<> give_to_sandbox_root(int dir, const std::string& path);

}  // namespace dsec::jail
