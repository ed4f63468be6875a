#pragma once

#include <sys/mount.h>

#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

// Mount calls. Never use them in the host's mount namespace.
namespace dsec::jail {

Result<> mount_new(const char* type, const std::string& source, const std::string& target,
                   unsigned long flags, const std::string& options = {});

// A mount that is attached nowhere yet. Each option is "name" or "name=value", where the kernel
// takes 255 bytes of value at most. `attributes` are MOUNT_ATTR_*.
inline constexpr size_t longest_mount_option = 255;
Result<Fd> mount_detached(const char* type, const std::vector<std::string>& options,
                          unsigned attributes);

Result<> attach(const Fd& mount, const std::string& target);
Result<> bind_mount(const std::string& source, const std::string& target);

// A second mount of `path`, attached nowhere yet.
Result<Fd> clone_mount(const std::string& path);

// With all mounts beneath it.
Result<> make_read_only(const std::string& target);

// Succeeds if nothing is mounted there. Removes the directory too.
Result<> unmount_and_remove(const std::string& target);

// Gives this process a mount namespace of its own whose root is an empty tmpfs. The host's tree is
// at /host until `drop_host_tree`.
Result<> enter_empty_root();
Result<> drop_host_tree();

}  // namespace dsec::jail
