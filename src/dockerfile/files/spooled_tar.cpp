#include "dockerfile/files/spooled_tar.h"

#include <archive.h>

#include <algorithm>
#include <new>

#include "base/units.h"

namespace dsec::dockerfile {

SpooledTar::SpooledTar(const Spool& spool, Extent extent)
    : unread_(extent),
      buffer_(64 * KiB, '\0'),
      input_([this, &spool] { return spool.take(unread_, buffer_); }),
      archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
}

int SpooledTar::open() {
  auto read = [](archive* /*reader*/, void* context, const void** buffer) -> la_ssize_t {
    const Result<std::string_view> bytes = static_cast<SpooledTar*>(context)->input_.next();
    if (!bytes) return ARCHIVE_FATAL;
    *buffer = bytes->data();
    return std::ssize(*bytes);
  };
  auto skip = [](archive* /*reader*/, void* context, la_int64_t wanted) -> la_int64_t {
    auto& self = *static_cast<SpooledTar*>(context);
    if (!self.input_.is_plain()) return 0;
    const uint64_t count = std::min(static_cast<uint64_t>(wanted), self.unread_.size);
    self.unread_ = {self.unread_.offset + count, self.unread_.size - count};
    return static_cast<la_int64_t>(count);
  };
  archive_read_support_format_tar(get());
  return archive_read_open2(get(), this, nullptr, read, skip, nullptr);
}

}  // namespace dsec::dockerfile
