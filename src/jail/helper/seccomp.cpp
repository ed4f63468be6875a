#include "jail/helper/seccomp.h"

#include <seccomp.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/text.h"
#include "jail/helper/syscall_policy.h"

namespace dsec::jail {
namespace {

using Filter = std::unique_ptr<void, decltype(&seccomp_release)>;

Result<> check(std::string_view what, int returned) {
  if (returned < 0) return system_failure(concat("seccomp: ", what), -returned);
  return {};
}

Result<Filter> make_filter(uint32_t default_action) {
  Filter filter(seccomp_init(default_action), seccomp_release);
  if (!filter) return system_failure("seccomp_init", ENOMEM);
  // 32-bit programs get the same policy. Any other ABI, such as x32, is killed.
  const uint32_t compat = seccomp_arch_native() == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM;
  DSEC_TRY(check("add an ABI", seccomp_arch_add(filter.get(), compat)));
  DSEC_TRY(
      check("set", seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS)));
  DSEC_TRY(check("set", seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_NNP, 0)));
  DSEC_TRY(check("set", seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2)));
  return filter;
}

Result<> add_by_name(const Filter& filter, uint32_t action, std::string_view names) {
  for (const std::string_view name : split(names, ' ')) {
    const int number = seccomp_syscall_resolve_name(std::string(name).c_str());
    if (number == __NR_SCMP_ERROR) continue;
    DSEC_TRY(check(name, seccomp_rule_add_array(filter.get(), action, number, 0, nullptr)));
  }
  return {};
}

Result<> install_call_filter() {
  DSEC_ASSIGN(const Filter filter, make_filter(SCMP_ACT_ERRNO(ENOSYS)));
  for (const std::string_view names : policy::allowed)
    DSEC_TRY(add_by_name(filter, SCMP_ACT_ALLOW, names));
  DSEC_TRY(add_by_name(filter, SCMP_ACT_ERRNO(EPERM), policy::forbidden));
  DSEC_TRY(add_by_name(filter, SCMP_ACT_ERRNO(0), policy::without_effect));
  return check("load", seccomp_load(filter.get()));
}

// A filter of refusals, because x86's socketcall hides its arguments: there a conditional refusal
// becomes a total one, where a conditional permission would let everything through.
Result<> install_argument_filter() {
  DSEC_ASSIGN(const Filter filter, make_filter(SCMP_ACT_ALLOW));
  auto refuse = [&](int error, int call, const scmp_arg_cmp& when) {
    return check("add a rule",
                 seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(error), call, 1, &when));
  };
  const scmp_datum_t highest = std::ranges::max(policy::socket_families);
  for (const int call : {SCMP_SYS(socket), SCMP_SYS(socketpair)}) {
    DSEC_TRY(refuse(EAFNOSUPPORT, call, {0, SCMP_CMP_GT, highest}));
    for (scmp_datum_t family = 0; family < highest; ++family) {
      if (std::ranges::count(policy::socket_families, family) > 0) continue;
      DSEC_TRY(refuse(EAFNOSUPPORT, call, {0, SCMP_CMP_EQ, family}));
    }
  }
  for (const uint32_t request : policy::forbidden_ioctls) {
    // The kernel ignores the upper half of the request.
    DSEC_TRY(refuse(EPERM, SCMP_SYS(ioctl), {1, SCMP_CMP_MASKED_EQ, UINT32_MAX, request}));
  }
  for (const uint16_t request : policy::forbidden_file_system_ioctls)
    DSEC_TRY(refuse(EPERM, SCMP_SYS(ioctl), {1, SCMP_CMP_MASKED_EQ, UINT16_MAX, request}));
  return check("load", seccomp_load(filter.get()));
}

}  // namespace

Result<> install_seccomp_filters() {
  DSEC_TRY(install_argument_filter());
  return install_call_filter();
}

}  // namespace dsec::jail
