#include "backends/vm/sparse_files.h"

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/syscall.h"
#include "base/units.h"
#include "layers/positioned_io.h"

namespace dsec::backends {
namespace {

constexpr int64_t copy_step = 64 * MiB;
constexpr int64_t page_bytes = 4 * KiB;
constexpr int64_t stripe_bytes = 64 * KiB;  // is either written or left a hole
constexpr int64_t survey_bytes = 2 * MiB;   // a machine's memory is a multiple of it
constexpr uint64_t is_present_or_swapped = uint64_t{3} << 62;

Result<Fd> make_sparse_file(const std::string& path, int64_t size) {
  DSEC_ASSIGN(Fd file, open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  DSEC_TRY(DSEC_SYS("size a file", ftruncate(file.get(), size)));
  return file;
}

}  // namespace

Result<std::vector<wire::Extent>> extents_of(const Fd& file, int64_t least_hole) {
  std::vector<wire::Extent> extents;
  for (off_t end = 0;;) {
    const Result<off_t> found = DSEC_SYS("seek", lseek(file.get(), end, SEEK_DATA));
    if (failed_with(found, ENXIO)) return extents;
    DSEC_ASSIGN(const off_t start, found);
    if (extents.empty() || start - end >= least_hole) extents.push_back({.start = start});
    DSEC_ASSIGN(end, DSEC_SYS("seek", lseek(file.get(), start, SEEK_HOLE)));
    extents.back().size = end - extents.back().start;
  }
}

Result<> copy_sparsely(const std::string& from, const std::string& to, const MayGoOn& may_go_on) {
  DSEC_ASSIGN(const Fd source, open_at(AT_FDCWD, from, O_RDONLY));
  DSEC_ASSIGN(const off_t size, DSEC_SYS("seek", lseek(source.get(), 0, SEEK_END)));
  DSEC_ASSIGN(const Fd target, make_sparse_file(to, size));
  DSEC_ASSIGN(const auto extents, extents_of(source, 1));
  for (const wire::Extent& extent : extents) {
    const off_t end = extent.start + extent.size;
    for (off_t in = extent.start, out = in; in < end;) {
      DSEC_TRY(may_go_on());
      DSEC_ASSIGN(const ssize_t count,
                  DSEC_SYS("copy a disk", copy_file_range(source.get(), &in, target.get(), &out,
                                                          std::min(end - in, copy_step), 0)));
      if (count == 0) return platform_fault("a disk shrank while it was copied");
    }
  }
  return {};
}

Result<> save_memory(const MemoryRegion& region, const std::string& to, const MayGoOn& may_go_on) {
  DSEC_ASSIGN(const Fd page_map, open_at(region.process.get(), "pagemap", O_RDONLY));
  DSEC_ASSIGN(const Fd memory, open_at(region.process.get(), "mem", O_RDONLY));
  DSEC_ASSIGN(const Fd file, make_sparse_file(to, region.size));
  auto read_whole = [](const Fd& from, uint64_t offset, std::span<char> into) -> Result<> {
    DSEC_ASSIGN(const size_t count, layers::read_at(from.get(), offset, into));
    return count == into.size() ? Result<>() : platform_fault("the VMM ended while it was saved");
  };

  std::array<uint64_t, survey_bytes / page_bytes> pages{};
  std::string stripe(stripe_bytes, '\0');
  auto backed = region.backed.begin();
  for (int64_t at = 0; at < region.size; at += stripe_bytes) {
    if (at % survey_bytes == 0) {
      DSEC_TRY(may_go_on());
      DSEC_TRY(read_whole(page_map, (region.address + at) / page_bytes * sizeof pages[0],
                          {reinterpret_cast<char*>(pages.data()), sizeof pages}));
    }
    while (backed != region.backed.end() && backed->start + backed->size <= at) ++backed;
    const bool is_backed = backed != region.backed.end() && backed->start < at + stripe_bytes;
    const auto own =
        std::span(pages).subspan(at % survey_bytes / page_bytes, stripe_bytes / page_bytes);
    auto is_touched = [](uint64_t page) { return (page & is_present_or_swapped) != 0; };
    if (!is_backed && std::ranges::none_of(own, is_touched)) continue;
    DSEC_TRY(read_whole(memory, region.address + at, stripe));
    DSEC_TRY(layers::write_sparsely_at(file.get(), at, stripe));
  }
  return {};
}

}  // namespace dsec::backends
