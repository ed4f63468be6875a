#pragma once

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <string_view>

// Which system calls a sandbox may make. One that is not listed fails with ENOSYS, which makes
// libraries fall back as they would on an older kernel. Names that an architecture lacks are
// skipped.
namespace dsec::jail::policy {

inline constexpr std::array<std::string_view, 9> allowed = {
    // Files
    "access chdir chmod chown chown32 close close_range copy_file_range creat dup dup2 dup3 "
    "faccessat faccessat2 fadvise64 fadvise64_64 arm_fadvise64_64 fallocate fchdir fchmod fchmodat "
    "fchmodat2 fchown fchown32 fchownat fcntl fcntl64 fdatasync flock fstat fstat64 fstatat64 "
    "fstatfs fstatfs64 fsync ftruncate ftruncate64 futimesat getcwd getdents getdents64 ioctl "
    "lchown "
    "lchown32 link linkat _llseek lseek lstat lstat64 mkdir mkdirat mknod mknodat "
    "name_to_handle_at "
    "newfstatat open openat openat2 pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 "
    "read "
    "readahead readlink readlinkat readv rename renameat renameat2 rmdir sendfile sendfile64 "
    "splice "
    "stat stat64 statfs statfs64 statx symlink symlinkat sync_file_range arm_sync_file_range "
    "syncfs "
    "tee truncate truncate64 umask unlink unlinkat utime utimensat utimensat_time64 utimes "
    "vmsplice "
    "write writev",
    // Extended attributes
    "fgetxattr flistxattr fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr "
    "lremovexattr lsetxattr removexattr setxattr",
    // Memory
    "brk cacheflush get_mempolicy madvise map_shadow_stack mbind membarrier memfd_create mincore "
    "mlock mlock2 mlockall mmap mmap2 mprotect mremap msync munlock munlockall munmap pkey_alloc "
    "pkey_free pkey_mprotect remap_file_pages set_mempolicy",
    // Processes and their credentials
    "arch_prctl capget capset chroot clone clone3 execve execveat exit exit_group fork "
    "get_robust_list get_thread_area getcpu getegid getegid32 geteuid geteuid32 getgid getgid32 "
    "getgroups getgroups32 getpgid getpgrp getpid getppid getpriority getrandom getresgid "
    "getresgid32 getresuid getresuid32 getrlimit getrusage getsid gettid getuid getuid32 "
    "ioprio_get "
    "ioprio_set landlock_add_rule landlock_create_ruleset landlock_restrict_self nice personality "
    "pidfd_open prctl prlimit64 rseq sched_get_priority_max sched_get_priority_min "
    "sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval "
    "sched_rr_get_interval_time64 sched_setaffinity sched_setattr sched_setparam "
    "sched_setscheduler "
    "sched_yield seccomp set_robust_list set_thread_area set_tid_address set_tls setfsgid "
    "setfsgid32 setfsuid setfsuid32 setgid setgid32 setgroups setgroups32 setpgid setpriority "
    "setregid setregid32 setresgid setresgid32 setresuid setresuid32 setreuid setreuid32 setrlimit "
    "setsid setuid setuid32 sysinfo times ugetrlimit uname vfork wait4 waitid waitpid",
    // Debuggers
    "kcmp pidfd_getfd process_vm_readv process_vm_writev ptrace",
    // Signals and time. Setting the clock needs a capability on the host.
    "adjtimex alarm clock_adjtime clock_adjtime64 clock_getres clock_getres_time64 clock_gettime "
    "clock_gettime64 clock_nanosleep clock_nanosleep_time64 getitimer gettimeofday kill nanosleep "
    "pause pidfd_send_signal restart_syscall rt_sigaction rt_sigpending rt_sigprocmask "
    "rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64 "
    "rt_tgsigqueueinfo setitimer sigaction sigaltstack signalfd signalfd4 sigprocmask sigreturn "
    "tgkill time timer_create timer_delete timer_getoverrun timer_gettime timer_gettime64 "
    "timer_settime timer_settime64 timerfd_create timerfd_gettime timerfd_gettime64 "
    "timerfd_settime "
    "timerfd_settime64 tkill",
    // Waiting and IPC
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "futex "
    "futex_time64 futex_waitv inotify_add_watch inotify_init inotify_init1 inotify_rm_watch "
    "io_cancel io_destroy io_getevents io_pgetevents io_pgetevents_time64 io_setup io_submit ipc "
    "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedreceive_time64 mq_timedsend "
    "mq_timedsend_time64 mq_unlink msgctl msgget msgrcv msgsnd _newselect poll ppoll ppoll_time64 "
    "pselect6 pselect6_time64 select semctl semget semop semtimedop semtimedop_time64 shmat shmctl "
    "shmdt shmget",
    // Sockets
    "accept accept4 bind connect getpeername getsockname getsockopt listen recv recvfrom recvmmsg "
    "recvmmsg_time64 recvmsg send sendmmsg sendmsg sendto setsockopt shutdown socket socketpair",
    // For the cell's own set-up. Each needs CAP_SYS_ADMIN, which no command can have.
    "mount mount_setattr move_mount sethostname setns unshare",
};

// These exist everywhere, so a program is better told that it may not.
inline constexpr std::string_view forbidden =
    "acct add_key bpf clock_settime delete_module fanotify_init finit_module init_module ioperm "
    "iopl "
    "kexec_file_load kexec_load keyctl migrate_pages move_pages open_by_handle_at perf_event_open "
    "pivot_root quotactl reboot request_key setdomainname settimeofday swapoff swapon syslog "
    "umount "
    "umount2 userfaultfd vhangup";

// `sync` would flush the disks of the host and of every other sandbox, and the sandbox's own disk
// does not outlive the host.
inline constexpr std::string_view without_effect = "sync";

// Others, such as AF_VSOCK and AF_ALG, are not confined by a network namespace.
inline constexpr std::array socket_families = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, AF_PACKET};

inline constexpr std::array<uint32_t, 3> forbidden_ioctls = {
    TIOCSTI,    // types into a terminal
    TIOCLINUX,  // likewise
    TIOCSETD,   // loads a line discipline
};

// These move blocks between files, or stop a file system. Each is only a request's type and number,
// since the size in its upper half differs for 32-bit programs.
inline constexpr std::array<uint16_t, 7> forbidden_file_system_ioctls = {
    0x586D,  // XFS_IOC_SWAPEXT
    0x587D,  // XFS_IOC_GOINGDOWN, EXT4_IOC_SHUTDOWN
    0x5881,  // XFS_IOC_EXCHANGE_RANGE
    0x5883,  // XFS_IOC_COMMIT_RANGE
    0x660F,  // EXT4_IOC_MOVE_EXT
    0x6611,  // EXT4_IOC_SWAP_BOOT
    0xF509,  // F2FS_IOC_MOVE_RANGE
};

}  // namespace dsec::jail::policy
