#pragma once

// Where things are in a microVM, outside its sandbox.
namespace dsec::machine {

inline constexpr const char* cgroup_root = "/sys/fs/cgroup";
inline constexpr const char* tree_name = "dsec-machine";
inline constexpr const char* cell_name = "sandbox";

inline constexpr const char* guest_socket = "/run/guest";

inline constexpr const char* scratch_device = "/dev/vda";
inline constexpr const char* docker_device = "/dev/vdb";
// A disk does not outlive its machine.
inline constexpr const char* scratch_options =
    "nobarrier,noinit_itable,no_prefetch_block_bitmaps,noauto_da_alloc,errors=continue";
inline constexpr const char* docker_dir = "/var/lib/docker";  // in the sandbox
inline constexpr const char* scratch_dir = "/disk";
// The overlay's upper directory, with ids as a container's.
inline constexpr const char* changes_dir = "/changes";

}  // namespace dsec::machine
