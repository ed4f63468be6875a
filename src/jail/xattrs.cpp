#include "jail/xattrs.h"

#include <sys/xattr.h>

#include "base/syscall.h"
#include "base/text.h"

namespace dsec::jail {
namespace {

// `call` takes a buffer and its size, and without one says how much it needs.
Result<std::string> read_sized(const auto& call) {
  constexpr std::string_view what = "read its xattrs";
  DSEC_ASSIGN(ssize_t size, DSEC_SYS(what, call(nullptr, 0)));
  std::string bytes(size, '\0');
  if (size == 0) return bytes;
  DSEC_ASSIGN(size, DSEC_SYS(what, call(bytes.data(), bytes.size())));
  bytes.resize(size);
  return bytes;
}

}  // namespace

Result<std::map<std::string, std::string>> read_xattrs(const std::string& path) {
  DSEC_ASSIGN(const std::string names, read_sized([&](char* buffer, size_t size) {
                return llistxattr(path.c_str(), buffer, size);
              }));
  std::map<std::string, std::string> xattrs;
  for (const std::string_view listed : split(names, '\0')) {
    if (listed.empty()) continue;
    const std::string name(listed);
    Result<std::string> value = read_sized([&](char* buffer, size_t size) {
      return lgetxattr(path.c_str(), name.c_str(), buffer, size);
    });
    // Some can be set and never read, such as an empty security.capability.
    if (failed_with(value, EINVAL) || failed_with(value, ENODATA)) continue;
    DSEC_ASSIGN(xattrs[name], std::move(value));
  }
  return xattrs;
}

}  // namespace dsec::jail
