#include "layers/cache/partial_copy.h"

#include <algorithm>
#include <ranges>

#include "base/file.h"
#include "base/text.h"
#include "layers/digest.h"
#include "layers/positioned_io.h"

namespace dsec::layers {
namespace {

constexpr double pause_seconds = 1;
constexpr double longest_paged_seconds = 10;
constexpr size_t streaming_bytes = 64 * KiB;
constexpr size_t chunks_streamed = 8;

std::atomic<uint64_t> last_serial = 0;

// A hole in the file already is such a chunk.
bool is_zeros(const Chunk& chunk) {
  static const std::string zeros = digest_of(std::string(chunk_size, '\0'));
  return chunk.digest == zeros;
}

bool matches(int file, const Blob& blob, size_t index) {
  std::string bytes(chunk_length(blob, index), '\0');
  return read_at(file, index * chunk_size, bytes) == bytes.size() &&
         digest_of(bytes) == blob.chunks[index].digest;
}

off_t start_of(size_t index) { return static_cast<off_t>(index * chunk_size); }

}  // namespace

Result<std::shared_ptr<PartialCopy>> PartialCopy::open(Folder folder,
                                                       std::shared_ptr<StoredLayer> stored) {
  DSEC_ASSIGN(Fd file, open_at(AT_FDCWD, folder.data(), O_RDWR));
  if (lseek(file.get(), 0, SEEK_END) != stored->manifest().data.size) {
    return platform_fault("its data has the wrong size");
  }
  auto copy = std::make_shared<PartialCopy>(std::move(folder), std::move(stored), std::move(file));
  copy->survey();
  return copy;
}

Result<std::shared_ptr<PartialCopy>> PartialCopy::reopen(const Folder& folder,
                                                         const StoreLink& link,
                                                         const std::string& digest) {
  DSEC_ASSIGN(const std::string text, read_file(AT_FDCWD, folder.manifest(digest), GiB));
  auto manifest = parse_manifest(text, digest);
  if (!manifest) return platform_fault("its manifest does not match its digest");
  DSEC_ASSIGN(const Fd metadata, open_at(AT_FDCWD, folder.metadata(), O_RDONLY));
  for (size_t index = 0; index < manifest->metadata.chunks.size(); ++index) {
    if (matches(metadata.get(), manifest->metadata, index)) continue;
    return platform_fault("its metadata does not match its digest");
  }
  return open(folder, std::make_shared<StoredLayer>(link, digest, std::move(*manifest)));
}

PartialCopy::PartialCopy(Folder folder, std::shared_ptr<StoredLayer> stored, Fd file)
    : folder_(std::move(folder)),
      stored_(std::move(stored)),
      file_(std::move(file)),
      serial_(++last_serial),
      slots_(blob().chunks.size()) {}

void PartialCopy::survey() {
  for (size_t index = 0; index < slots_.size(); ++index) {
    const off_t found = lseek(file_.get(), start_of(index), SEEK_DATA);
    if (found < 0 && errno == ENXIO) break;
    if (found >= 0) index = static_cast<size_t>(found) / chunk_size;
    if (index < slots_.size()) set_state(index, State::unchecked);
  }
  for (size_t index = 0; index < slots_.size(); ++index) {
    if (!has(index) && is_zeros(blob().chunks[index])) set_state(index, State::present);
  }
  bytes_ = static_cast<int64_t>(folder_.bytes_on_disk());
}

bool PartialCopy::read(size_t index, size_t offset, std::span<char> out) {
  if (slots_[index].state == State::unchecked) check(index);
  if (!has(index)) return false;  // without waiting for a write of it
  {
    const std::shared_lock lock(lock_of(index));
    if (slots_[index].state != State::present) return false;
    touch(index);
    advise(index, out.size());
    if (read_at(file_.get(), (index * chunk_size) + offset, out) == out.size()) return true;
  }
  // The disk fails, but the store may not.
  const std::lock_guard lock(lock_of(index));
  set_state(index, State::absent);
  return false;
}

bool PartialCopy::lend(uint64_t offset, size_t size, const std::function<bool(int file)>& use) {
  const size_t first = offset / chunk_size;
  const size_t last = (offset + size - 1) / chunk_size;
  if (last - first >= locks_.size()) return false;
  std::vector<std::shared_lock<std::shared_mutex>> held;
  for (size_t index = first; index <= last; ++index) {
    if (!held.emplace_back(lock_of(index), std::try_to_lock)) return false;
    if (slots_[index].state != State::present) return false;
    touch(index);
  }
  advise(first, size);
  return use(file_.get());
}

// The kernel's own read-ahead is the cheapest, but would fill memory with holes.
void PartialCopy::advise(size_t index, size_t size) const {
  const bool streams =
      size >= streaming_bytes &&
      std::ranges::all_of(std::views::iota(index, std::min(index + chunks_streamed, slots_.size())),
                          [this](size_t next) { return has(next); });
  posix_fadvise(file_.get(), 0, 0, streams ? POSIX_FADV_NORMAL : POSIX_FADV_RANDOM);
}

void PartialCopy::warm(size_t first, size_t end) {
  for (size_t index = first; index < std::min(end, slots_.size()); ++index) {
    if (has(index)) posix_fadvise(file_.get(), start_of(index), chunk_size, POSIX_FADV_WILLNEED);
  }
}

bool PartialCopy::write(size_t index, std::string_view bytes) {
  const std::lock_guard lock(lock_of(index));
  if (slots_[index].state == State::present) return true;
  if (retired_ || frozen_) return false;
  touch(index);
  const ssize_t written = pwrite(file_.get(), bytes.data(), bytes.size(), start_of(index));
  const bool kept = std::cmp_equal(written, bytes.size());
  set_state(index, kept ? State::present : State::absent);
  return kept;
}

std::vector<PartialCopy::Cached> PartialCopy::cached() const {
  std::vector<Cached> found;
  for (size_t index = 0; index < slots_.size() && !frozen_; ++index) {
    if (!has(index) || is_zeros(blob().chunks[index])) continue;
    found.push_back({index, slots_[index].used_at});
  }
  return found;
}

uint64_t PartialCopy::evict(size_t index) {
  const std::lock_guard no_freeze(freezing_);
  const std::lock_guard lock(lock_of(index));
  if (frozen_ || !has(index)) return 0;
  constexpr int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
  if (fallocate(file_.get(), mode, start_of(index), chunk_size) != 0) return 0;
  set_state(index, State::absent);
  return chunk_length(blob(), index);
}

bool PartialCopy::freeze_if_whole() {
  if (present_ < slots_.size()) return false;
  const std::lock_guard lock(freezing_);
  if (present_ < slots_.size()) return false;
  frozen_ = true;
  return true;
}

void PartialCopy::drop_pages() {
  const double now = unix_seconds();
  if (paged_since_ == 0) return;
  if (now - touched_at_ < pause_seconds && now - paged_since_ < longest_paged_seconds) return;
  paged_since_ = 0;
  // Only clean pages can go. If they did not reach the disk, what is read back is suspect.
  if (sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE_AND_WAIT) != 0) {
    for (size_t index = 0; index < slots_.size(); ++index) {
      const std::lock_guard lock(lock_of(index));
      if (has(index)) set_state(index, State::unchecked);
    }
  }
  posix_fadvise(file_.get(), 0, 0, POSIX_FADV_DONTNEED);
  if (const Result<Fd> metadata = open_at(AT_FDCWD, folder_.metadata(), O_RDONLY)) {
    posix_fadvise(metadata->get(), 0, 0, POSIX_FADV_DONTNEED);
  }
}

void PartialCopy::check(size_t index) {
  const std::lock_guard lock(lock_of(index));
  if (slots_[index].state != State::unchecked) return;
  set_state(index, matches(file_.get(), blob(), index) ? State::present : State::absent);
}

void PartialCopy::set_state(size_t index, State state) {
  const State before = slots_[index].state.exchange(state);
  if (before == State::present) --present_;
  if (state == State::present) ++present_;
  if ((before == State::absent) == (state == State::absent)) return;
  const auto length = static_cast<int64_t>(chunk_length(blob(), index));
  bytes_ += state == State::absent ? -length : length;
}

void PartialCopy::touch(size_t index) {
  const double now = unix_seconds();
  slots_[index].used_at = now;
  touched_at_ = now;
  if (paged_since_ == 0) paged_since_ = now;
}

}  // namespace dsec::layers
