#include "layers/cache/server/lazy_data.h"

#include <cstring>

namespace dsec::layers {
namespace {

constexpr double same_run_seconds = 2;
constexpr size_t shortest_run = 4;
constexpr size_t widest_window = 32;
constexpr size_t chunks_warmed = 3;
constexpr size_t least_worth_no_copy = 64 * KiB;

// One read, put together from its chunks. Whichever holder is last replies.
class Assembly {
 public:
  Assembly(uint64_t offset, size_t size, LazyData::Reply reply)
      : offset_(offset),
        size_(size),
        bytes_(std::make_unique_for_overwrite<char[]>(size)),
        reply_(std::move(reply)) {}
  Assembly(const Assembly&) = delete;
  Assembly& operator=(const Assembly&) = delete;
  ~Assembly() {
    reply_(filled_ == size_ ? std::optional(std::string_view(bytes_.get(), size_)) : std::nullopt);
  }

  bool fill_from(PartialCopy& layer, size_t index) {
    const auto [skipped, out] = part_of(index);
    if (!layer.read(index, skipped, out)) return false;
    filled_ += out.size();
    return true;
  }

  void fill_from(const std::string& chunk, size_t index) {
    const auto [skipped, out] = part_of(index);
    filled_ += chunk.copy(out.data(), out.size(), skipped);
  }

 private:
  // How far into the chunk this read starts, and where those bytes go.
  std::pair<size_t, std::span<char>> part_of(size_t index) const {
    const uint64_t start = std::max(offset_, index * chunk_size);
    const uint64_t end = std::min(offset_ + size_, (index + 1) * chunk_size);
    return {start % chunk_size, {bytes_.get() + (start - offset_), end - start}};
  }

  uint64_t offset_;
  size_t size_;
  std::unique_ptr<char[]> bytes_;
  std::atomic<size_t> filled_ = 0;
  LazyData::Reply reply_;
};

}  // namespace

// The window is half of what the run has read, which bounds the waste when the run ends. It is
// topped up only when half used, so that requests are large.
std::optional<std::pair<size_t, size_t>> ReadAhead::note_read(size_t chunk, size_t widest,
                                                              double now) {
  auto is_recent = [&](const Mark& mark) {
    return mark.run > 0 && now - mark.read_at < same_run_seconds;
  };
  Mark& mark = marks_.at(chunk);
  if (is_recent(mark)) return std::nullopt;
  const Mark before = chunk > 0 && is_recent(marks_[chunk - 1]) ? marks_[chunk - 1] : Mark();
  const size_t from = std::max(before.ahead_to, chunk + 1);
  mark = {.read_at = now, .run = before.run + 1, .ahead_to = from};
  const size_t window = mark.run < shortest_run ? 0 : std::min(mark.run / 2, widest);
  if (from - (chunk + 1) <= window / 2) {
    mark.ahead_to = std::max(from, std::min(chunk + 1 + window, marks_.size()));
  }
  return std::pair(from, mark.ahead_to);
}

void LazyData::read(uint64_t offset, size_t size, const ReplyFromFile& from_file, Reply reply) {
  const auto total = static_cast<uint64_t>(layer_->blob().size);
  size = std::min(size, total - std::min(offset, total));
  if (size == 0) {
    reply(std::string_view());
    return;
  }
  const size_t first = offset / chunk_size;
  const size_t last = (offset + size - 1) / chunk_size;
  const std::vector<size_t> ahead = note_read(first, last);
  const auto use = [&](int file) { return from_file(file, size); };
  if (size >= least_worth_no_copy && layer_->lend(offset, size, use)) {
    inventory_.counters().read_hits += static_cast<int64_t>(last - first + 1);
  } else {
    assemble(offset, size, std::move(reply));
  }
  if (!ahead.empty()) fetcher_.prefetch(layer_, ahead, Fetcher::Reason::read_ahead);
}

void LazyData::assemble(uint64_t offset, size_t size, Reply reply) {
  const auto assembly = std::make_shared<Assembly>(offset, size, std::move(reply));
  std::vector<size_t> lacking;
  for (size_t index = offset / chunk_size; index * chunk_size < offset + size; ++index)
    lacking.push_back(index);
  const Fetcher::Done done = [assembly](size_t index, const std::string* bytes) {
    if (bytes != nullptr) assembly->fill_from(*bytes, index);
  };
  while (!lacking.empty()) {
    inventory_.counters().read_hits += static_cast<int64_t>(
        std::erase_if(lacking, [&](size_t index) { return assembly->fill_from(*layer_, index); }));
    if (!lacking.empty()) lacking = fetcher_.demand(layer_, lacking, done);
  }
}

std::vector<size_t> LazyData::note_read(size_t first, size_t last) {
  const size_t widest = std::min(widest_window, inventory_.limit() / chunk_size / 8);
  std::vector<size_t> ahead;
  const std::lock_guard lock(mutex_);
  for (size_t index = first; index <= last; ++index) {
    const auto range = read_ahead_.note_read(index, widest, unix_seconds());
    if (!range) continue;
    profiles_.note_read(layer_->digest(), index);
    // The next small file, or the rest of a large one, then need not wait for the disk. In a long
    // run the kernel sees to that.
    if (range->first <= index + 1 + chunks_warmed) layer_->warm(index, index + chunks_warmed);
    for (size_t next = range->first; next < range->second; ++next) ahead.push_back(next);
  }
  return ahead;
}

}  // namespace dsec::layers
