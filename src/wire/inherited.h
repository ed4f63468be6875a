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
// Open only where the controllers are on cgroup v1: memory.failcnt, and each `tasks` file.
inline constexpr int v1_memory_failures = 8;
inline constexpr int v1_first_tasks = 9;
inline constexpr int end = 12;

}  // namespace dsec::wire::inherited
