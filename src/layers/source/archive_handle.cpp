#include "layers/source/archive_handle.h"

#include <archive.h>

#include <new>

#include "base/text.h"

namespace dsec::layers {

ArchiveHandle::ArchiveHandle(Input& input)
    : input_(&input), archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
}

int ArchiveHandle::open() {
  auto read = [](archive* /*reader*/, void* context, const void** buffer) -> la_ssize_t {
    auto& self = *static_cast<ArchiveHandle*>(context);
    Result<std::string_view> bytes = self.input_->next();
    if (!bytes) {
      self.input_error_ = std::move(bytes.error());
      return ARCHIVE_FATAL;
    }
    self.input_ended_ = bytes->empty();
    *buffer = bytes->data();
    return static_cast<la_ssize_t>(bytes->size());
  };
  auto skip = [](archive* /*reader*/, void* context, la_int64_t count) {
    return static_cast<la_int64_t>(static_cast<ArchiveHandle*>(context)->input_->skip(count));
  };
  return archive_read_open2(get(), this, nullptr, read, skip, nullptr);
}

Failure ArchiveHandle::failure(std::string_view subject) const {
  if (input_error_) return Failure(*input_error_);
  if (input_ended_) return invalid_request(concat(subject, " is truncated"));
  const char* reason = archive_error_string(get());
  return invalid_request(
      concat(subject, " is corrupt", reason == nullptr ? "" : ": " + quote(reason)));
}

}  // namespace dsec::layers
