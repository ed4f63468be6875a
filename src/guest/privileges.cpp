#include "guest/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>

#include "base/syscall.h"

namespace dsec::guest {
namespace {

constexpr uint64_t mask_of(auto... capabilities) { return ((uint64_t{1} << capabilities) | ...); }

constexpr uint64_t command_capabilities =
    mask_of(CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL, CAP_SETGID, CAP_SETUID,
            CAP_SETPCAP, CAP_NET_BIND_SERVICE, CAP_NET_RAW, CAP_SYS_CHROOT, CAP_MKNOD,
            CAP_AUDIT_WRITE, CAP_SETFCAP, CAP_SYS_PTRACE);

// To give commands a cgroup namespace and their CPUs. Holding more than any command also keeps
// commands from changing the guest's priority.
constexpr uint64_t guest_capabilities = command_capabilities | mask_of(CAP_SYS_ADMIN, CAP_SYS_NICE);

Result<> keep_only(uint64_t capabilities) {
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  const auto low = static_cast<uint32_t>(capabilities);
  const auto high = static_cast<uint32_t>(capabilities >> 32);
  std::array<__user_cap_data_struct, 2> data = {
      {{.effective = low, .permitted = low}, {.effective = high, .permitted = high}}};
  DSEC_TRY(DSEC_SYS("capset", syscall(SYS_capset, &header, data.data())));
  return {};
}

}  // namespace

Result<> protect_guest() {
  for (int capability = 0; capability < 64; ++capability) {
    if ((command_capabilities & mask_of(capability)) != 0) continue;
    const auto dropped = DSEC_SYS("drop a capability", prctl(PR_CAPBSET_DROP, capability));
    if (failed_with(dropped, EINVAL)) break;  // past the last that this kernel has
    DSEC_TRY(dropped);
  }
  // prlimit wants all three of the target's group ids to equal the caller's, and now none can.
  DSEC_TRY(DSEC_SYS("setresgid", setresgid(0, 0, 1)));
  DSEC_TRY(keep_only(guest_capabilities));
  DSEC_TRY(DSEC_SYS("become undumpable", prctl(PR_SET_DUMPABLE, 0)));
  return {};
}

Result<> protect_worker() {
  // A change of user resets this to the host's setting.
  DSEC_TRY(DSEC_SYS("become undumpable", prctl(PR_SET_DUMPABLE, 0)));
  return geteuid() == 0 ? keep_only(command_capabilities) : Result<>();
}

}  // namespace dsec::guest
