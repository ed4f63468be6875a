#pragma once

// The descriptors that a container's guest starts with. 0, 1 and 2 are the sandbox's /dev/null.
namespace dsec::wire::inherited {

inline constexpr int listener = 3;
// The workload's cgroup v2 directory, where the guest makes leaves.
inline constexpr int workload_cgroup = 4;
// Has a line "oom_kill N"; on cgroup v2 also "oom N".
inline constexpr int oom_events = 5;
// A directory that a mount covers, so that no path in the sandbox leads to it.
inline constexpr int covered_dir = 6;
inline constexpr int devpts = 7;
// Made by the host's root. Watches are charged to their epoll's maker, and a sandbox could use up
// the allowance of the user that all sandboxes share.
inline constexpr int epoll = 8;
// The workload's memory.stat.
inline constexpr int memory_stat = 9;
// Open only where the controllers are on cgroup v1: an eventfd that counts the times that the
// sandbox's memory limit or one above it could not be kept, one that counts only those above, and
// each `tasks` file.
inline constexpr int v1_oom_counter = 10;
inline constexpr int v1_outer_oom_counter = 11;
inline constexpr int v1_first_tasks = 12;
inline constexpr int end = 15;

// As its one argument, in a microVM: commands keep every capability.
inline constexpr const char* privileged_argument = "privileged";

// In `covered_dir`. The sandbox sees it as /proc/meminfo.
inline constexpr const char* meminfo_name = "meminfo";

}  // namespace dsec::wire::inherited
