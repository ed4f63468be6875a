#include "guest/transfer/directory.h"

#include <dirent.h>

#include <cstddef>
#include <cstring>

#include "base/syscall.h"
#include "base/units.h"
#include "guest/transfer/paths.h"

namespace dsec::guest {

Result<Directory> Directory::open(int dir, const std::string& name) {
  DSEC_ASSIGN(Fd opened, open_path(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  return Directory(std::move(opened));
}

Result<std::optional<std::string>> Directory::next() {
  for (;;) {
    if (position_ == records_.size()) {
      records_.resize(2 * KiB);
      const auto size = DSEC_SYS("list", getdents64(fd(), records_.data(), records_.size()));
      records_.resize(size.value_or(0));
      position_ = 0;
      // ENOENT: the directory was removed meanwhile.
      if (!failed_with(size, ENOENT)) DSEC_TRY(size);
      if (records_.empty()) return std::nullopt;
    }
    const char* record = &records_[position_];
    decltype(dirent64::d_reclen) length = 0;
    std::memcpy(&length, record + offsetof(dirent64, d_reclen), sizeof length);
    position_ += length;
    const std::string_view name = record + offsetof(dirent64, d_name);
    if (name != "." && name != "..") return std::string(name);
  }
}

}  // namespace dsec::guest
