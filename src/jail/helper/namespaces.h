#pragma once

#include <sys/types.h>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::jail {

// Makes a user namespace that belongs to `owner`, and moves this process into new network, IPC and
// UTS namespaces that it governs. The process stays the host's root until `become_sandbox_root`, so
// its mount and pid namespaces remain the host's to govern: no capability inside can touch them.
// Needs a writable /proc of its own pid namespace.
Result<Fd> make_namespaces(uid_t owner);

// The same for a slot, whose other namespaces stay the host's to govern too: they outlast each
// call, so none may change them.
Result<Fd> make_namespaces_for_calls(uid_t owner);

// `sysctls` is a writable /proc/sys. The second also sets up a network that the namespace governs.
Result<> become_root_of(const Fd& user_namespace, const Fd& sysctls);
Result<> become_sandbox_root(const Fd& user_namespace, const Fd& sysctls);

Result<> bring_loopback_up();

}  // namespace dsec::jail
