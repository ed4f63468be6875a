#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <shared_mutex>
#include <span>
#include <vector>

#include "layers/cache/folder.h"
#include "layers/cache/stored_layer.h"

namespace dsec::layers {

// A layer whose metadata is here, and whose data is a sparse file that is filled chunk by chunk.
// Nothing is synced or listed on disk: what an earlier process wrote is found by looking for the
// holes, and is believed only once it has matched its digest. Safe from any thread.
class PartialCopy {
 public:
  struct Cached {
    size_t index;
    double used_at;
  };

  static Result<std::shared_ptr<PartialCopy>> open(Folder folder,
                                                   std::shared_ptr<StoredLayer> stored);
  // From the folder alone. Fails unless its manifest and metadata match the digest.
  static Result<std::shared_ptr<PartialCopy>> reopen(const Folder& folder, const StoreLink& link,
                                                     const std::string& digest);
  PartialCopy(Folder folder, std::shared_ptr<StoredLayer> stored, Fd file);

  const Folder& folder() const { return folder_; }
  StoredLayer& stored() const { return *stored_; }
  const std::string& digest() const { return stored_->digest(); }
  const Blob& blob() const { return stored_->manifest().data; }
  // No other copy in this process ever has the same.
  uint64_t serial() const { return serial_; }

  bool has(size_t index) const { return slots_[index].state != State::absent; }
  // From `offset` within the chunk. False if the chunk has to be fetched.
  bool read(size_t index, size_t offset, std::span<char> out);
  // Lets `use` read that range from the data's file, and keeps it from eviction meanwhile. False if
  // `use` is, or unless all of it is here and checked.
  bool lend(uint64_t offset, size_t size, const std::function<bool(int file)>& use);
  // Starts reading those of these chunks that are here from the disk.
  void warm(size_t first, size_t end);
  // Takes a chunk that has been checked. False if it could not be kept.
  bool write(size_t index, std::string_view bytes);

  // Those that can be evicted.
  std::vector<Cached> cached() const;
  // Gives the bytes freed.
  uint64_t evict(size_t index);
  // If every chunk is here, ends eviction for good and gives true.
  bool freeze_if_whole();
  // The Unix time from which new sandboxes mount the files directly, or 0.
  double sealed_at() const { return sealed_at_; }
  void note_sealed() { sealed_at_ = unix_seconds(); }
  // The folder is being removed: reads go on, but nothing more is kept.
  void retire() { retired_ = true; }

  uint64_t bytes_on_disk() const { return std::max<int64_t>(bytes_, 0); }
  // Takes the file's pages out of memory once reading has paused, since EROFS has its own.
  void drop_pages();

 private:
  enum class State : uint8_t { absent, unchecked, present };
  struct Slot {
    std::atomic<State> state = State::absent;
    std::atomic<double> used_at = 0;
  };

  // Exclusive to change the chunk. There are many, so that a slow write holds up few reads.
  std::shared_mutex& lock_of(size_t index) { return locks_[index % locks_.size()]; }
  void survey();
  void check(size_t index);
  void set_state(size_t index, State state);
  void touch(size_t index);
  void advise(size_t index, size_t size) const;

  const Folder folder_;
  const std::shared_ptr<StoredLayer> stored_;
  const Fd file_;
  const uint64_t serial_;
  std::mutex freezing_;  // keeps evictions from a freeze; taken before `locks_`
  std::array<std::shared_mutex, 32> locks_;
  std::vector<Slot> slots_;
  std::atomic<size_t> present_ = 0;
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<bool> frozen_ = false;
  std::atomic<bool> retired_ = false;
  std::atomic<double> sealed_at_ = 0;
  std::atomic<double> touched_at_ = 0;
  std::atomic<double> paged_since_ = 0;  // 0 while the file has no pages in memory
};

}  // namespace dsec::layers
