#include "backends/container/file_equality.h"

#include <algorithm>
#include <cstring>

#include "backends/container/file_attributes.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/units.h"
#include "layers/erofs/xattrs.h"
#include "layers/positioned_io.h"

namespace dsec::backends {
namespace {

namespace erofs = layers::erofs;

constexpr uint64_t piece_size = 128 * KiB;

// `size` if there is none.
Result<uint64_t> next_data(const Fd& file, uint64_t offset, uint64_t size) {
  const auto found = DSEC_SYS("seek", lseek(file.get(), static_cast<off_t>(offset), SEEK_DATA));
  if (failed_with(found, ENXIO)) return size;
  DSEC_TRY(found);
  return *found;
}

Result<> fill(const Fd& file, uint64_t offset, std::span<char> piece) {
  DSEC_ASSIGN(const size_t count, layers::read_at(file.get(), offset, piece));
  if (count < piece.size()) return platform_fault("it shrank while it was read");
  return {};
}

// Those that no layer could hold are not the baseline's.
bool have_same_xattrs(const erofs::Attributes& one, const erofs::Attributes& other) {
  const Result<StringMap> ones = erofs::storable_xattrs(one.xattrs, one.mode);
  const Result<StringMap> others = erofs::storable_xattrs(other.xattrs, other.mode);
  return ones && others && *ones == *others;
}

}  // namespace

Result<bool> FileEquality::are_same(const File& one, const File& other, const std::string& name) {
  const struct stat& first = one.status;
  const struct stat& second = other.status;
  if (first.st_mode != second.st_mode || first.st_uid != second.st_uid ||
      first.st_gid != second.st_gid || first.st_rdev != second.st_rdev ||
      (S_ISREG(first.st_mode) && first.st_size != second.st_size)) {
    return false;
  }
  DSEC_ASSIGN(const erofs::Attributes ones, attributes_of(one.dir, name, first));
  DSEC_ASSIGN(const erofs::Attributes others, attributes_of(other.dir, name, second));
  if (ones.link_target != others.link_target || !have_same_xattrs(ones, others)) return false;
  if (ones.size == 0) return true;

  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
  DSEC_ASSIGN(const Fd one_file, open_at(one.dir.get(), name, flags));
  DSEC_ASSIGN(const Fd other_file, open_at(other.dir.get(), name, flags));
  return have_same_contents(one_file, other_file, ones.size);
}

Result<bool> FileEquality::have_same_contents(const Fd& one, const Fd& other, uint64_t size) {
  buffer_.resize(std::max(buffer_.size(), 2 * std::min(size, piece_size)));
  uint64_t data_of_one = 0;
  uint64_t data_of_other = 0;
  for (uint64_t offset = 0; offset < size; offset += piece_size) {
    DSEC_TRY(may_go_on_());
    // Past the holes that both have.
    if (data_of_one < offset) {
      DSEC_ASSIGN(data_of_one, next_data(one, offset, size));
    }
    if (data_of_other < offset) {
      DSEC_ASSIGN(data_of_other, next_data(other, offset, size));
    }
    offset = std::min(data_of_one, data_of_other);
    const size_t count = std::min(size - offset, piece_size);
    const std::span ones = std::span(buffer_).first(count);
    const std::span others = std::span(buffer_).subspan(count, count);
    DSEC_TRY(fill(one, offset, ones));
    DSEC_TRY(fill(other, offset, others));
    if (std::memcmp(ones.data(), others.data(), count) != 0) return false;
  }
  return true;
}

}  // namespace dsec::backends
