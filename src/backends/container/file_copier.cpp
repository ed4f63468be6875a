#include "backends/container/file_copier.h"

#include <algorithm>

#include "backends/container/file_attributes.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "layers/positioned_io.h"

namespace dsec::backends {
namespace {

namespace erofs = layers::erofs;

constexpr uint64_t most_memory = GiB;  // about two million files
constexpr uint64_t map_node_size = 96;
constexpr uint64_t block_size = 4 * KiB;

// Small enough to stay in the processor's cache between the read and the write.
constexpr size_t piece_size = 256 * KiB;

Failure too_large(std::string message) {
  return caused_by(Cause::sandbox, quota_exceeded(std::move(message)));
}

}  // namespace

Result<> FileCopier::count_memory(uint64_t bytes) {
  memory_ += bytes;
  if (memory_ <= most_memory) return {};
  return too_large("too many files have changed: their names and attributes pass 1 GiB");
}

Result<FileCopier::Inode*> FileCopier::add(Inode& parent, const std::string& name,
                                           erofs::Attributes attributes) {
  uint64_t bytes = sizeof(Inode) + map_node_size + name.size() + attributes.link_target.size() +
                   (erofs::chunk_count(attributes) * sizeof(uint64_t));
  for (const auto& [key, value] : attributes.xattrs)
    bytes += map_node_size + key.size() + value.size();
  DSEC_TRY(count_memory(bytes));
  return tree_.add_child(parent, name, std::move(attributes));
}

Result<> FileCopier::copy(const Fd& dir, const std::string& name, const struct stat& status,
                          Inode& parent) {
  const std::pair identity(status.st_dev, status.st_ino);
  if (const auto first = linked_.find(identity); first != linked_.end()) {
    DSEC_TRY(count_memory(map_node_size + name.size()));
    return tree_.link_child(parent, name, *first->second);
  }
  DSEC_ASSIGN(erofs::Attributes attributes, attributes_of(dir, name, status));
  Fd file;
  std::vector<Range> ranges;
  if (attributes.size > 0) {
    DSEC_ASSIGN(file, open_at(dir.get(), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
    DSEC_ASSIGN(ranges, find_data(file, attributes.size));
    attributes.sparse = ranges != std::vector{Range(0, attributes.size)};
  }
  DSEC_ASSIGN(Inode* const inode, add(parent, name, std::move(attributes)));
  if (status.st_nlink > 1) linked_.emplace(identity, inode);
  return file.is_open() ? copy_contents(file, ranges, *inode) : Result<>();
}

// The kernel counts pages that are dirty in memory, through a mapping too, as data.
Result<std::vector<FileCopier::Range>> FileCopier::find_data(const Fd& file, uint64_t size) {
  if (size <= block_size) return std::vector{Range(0, size)};
  std::vector<Range> ranges;
  for (off_t end = 0; std::cmp_less(end, size);) {
    const Result<off_t> found = DSEC_SYS("seek", lseek(file.get(), end, SEEK_DATA));
    if (failed_with(found, ENXIO)) break;
    DSEC_ASSIGN(const off_t start, found);
    DSEC_ASSIGN(end, DSEC_SYS("seek", lseek(file.get(), start, SEEK_HOLE)));
    ranges.emplace_back(start, end);
  }
  return ranges;
}

// One byte in a huge sparse file takes a whole chunk of the layer.
Result<> FileCopier::check_room(const std::vector<Range>& ranges, const Inode& inode) const {
  const uint64_t chunk_mask = (uint64_t{1} << inode.chunk_bits) - 1;
  uint64_t needed = data_.size();
  uint64_t counted_to = 0;
  for (const auto& [start, end] : ranges) {
    const uint64_t from = std::max(counted_to, start & ~chunk_mask);
    counted_to = std::min((end + chunk_mask) & ~chunk_mask, inode.attributes.size);
    needed += counted_to - from;
  }
  if (needed <= job_.most_bytes) return {};
  return too_large(concat("the changes would take over ", job_.most_bytes / MiB,
                          " MiB as a layer, as huge sparse files can"));
}

Result<> FileCopier::copy_contents(const Fd& file, const std::vector<Range>& ranges, Inode& inode) {
  erofs::FileWriter writer(inode, data_);
  DSEC_TRY(check_room(ranges, inode));
  buffer_.resize(piece_size);
  for (const auto& [start, end] : ranges) {
    for (uint64_t offset = start; offset < end; offset += piece_size) {
      DSEC_TRY(job_.may_go_on());
      const std::span piece = std::span(buffer_).first(std::min(end - offset, piece_size));
      DSEC_ASSIGN(const size_t count, layers::read_at(file.get(), offset, piece));
      if (count < piece.size()) return platform_fault("it shrank while it was read");
      DSEC_TRY(writer.write(offset, {piece.data(), count}));
    }
  }
  return writer.finish();
}

}  // namespace dsec::backends
