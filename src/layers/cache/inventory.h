#pragma once

#include <map>
#include <set>

#include "layers/cache/partial_copy.h"
#include "layers/cache/threads.h"

namespace dsec::layers {

// What this node has of a layer.
struct Copy {
  std::string digest;
  Folder folder;
  bool whole = false;
  bool has_data = false;
  std::shared_ptr<PartialCopy> partial;  // null if it is whole, or has not been opened yet

  bool is_usable() const { return whole || partial; }
};

// The copies in the cache's directory: who holds them, and which go when space is short.
// Safe from any thread.
class Inventory {
 public:
  explicit Inventory(std::string dir) : dir_(std::move(dir)) {}

  // Call first.
  Result<> recover();
  // 0 is a share of the disk.
  void set_limit(int64_t bytes);
  uint64_t limit() const { return limit_; }
  uint64_t used() const { return used_; }
  const std::string& dir() const { return dir_; }

  // Kept by those who use the cache, and described in CacheUse.
  struct Counters {
    std::atomic<int64_t> layer_hits, layer_misses, read_hits, read_misses, fetched_bytes;
  };
  Counters& counters() const { return counters_; }

  // A layer can be held before it is here. Neither call waits for the disk.
  void hold(std::span<const std::string> layers);
  void release(std::span<const std::string> layers);

  std::optional<Copy> find(const std::string& digest);
  std::vector<std::string> list();

  // Moves the draft in, unless the layer has a copy that is whole or in use.
  Result<> add_whole(const Folder& draft, const std::string& digest);
  // Takes a new copy, or one that `find` gave unopened, unless the layer has a usable one.
  void add_partial(const std::shared_ptr<PartialCopy>& copy);
  void discard(const Copy& copy);
  void forget(std::span<const std::string> layers);

  // Evicts until that many more bytes fit. False if they still do not.
  bool make_room(uint64_t bytes);
  // Keeps a chunk that has been checked, if there is room.
  bool keep_chunk(PartialCopy& copy, size_t index, std::string_view bytes);

  // Does now what is otherwise done every second: removing, evicting, syncing and sealing.
  void tend();

 private:
  struct Entry {
    Folder folder;
    bool whole = false;
    bool sealed = false;
    bool has_data = true;
    uint64_t bytes = 0;
    double used_at = 0;
    double stamped_at = 0;  // the folder's own time, which is `used_at` to the next start
    // An idle mount keeps a copy open, and so does `held`.
    std::weak_ptr<PartialCopy> opened;
    std::shared_ptr<PartialCopy> held;
  };
  struct Victim;
  class Trash;

  // These need `mutex_`.
  void put(const std::string& digest, Entry entry, Trash& trash);
  void remove(const std::string& digest, Trash& trash);
  void recount(Entry& entry);

  bool has_room(uint64_t bytes) const;
  std::vector<Victim> victims();
  uint64_t shortage(uint64_t wanted);
  uint64_t evict(const Victim& victim);
  void remove_forgotten();
  void seal(const std::string& digest, const Folder& folder);

  const std::string dir_;
  std::atomic<uint64_t> limit_ = UINT64_MAX;
  std::atomic<uint64_t> used_ = 0;
  mutable Counters counters_;

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, size_t> holds_;
  std::set<std::string> forgotten_;

  std::mutex room_mutex_;  // before `mutex_`
  uint64_t freeing_ = 0;   // evicted lately, so perhaps still under an idle mount
  Deadline freed_by_;
  std::atomic<Deadline> barren_until_;  // a search ran out of victims, so chunks start no other

  std::mutex tend_mutex_;  // before both
  Ticker ticker_{1, [this] { tend(); }};
};

// Folders to remove once no lock is held, so it is declared before the lock.
class Inventory::Trash {
 public:
  Trash() = default;
  Trash(const Trash&) = delete;
  Trash& operator=(const Trash&) = delete;
  ~Trash() {
    for (const Folder& folder : folders_) folder.remove();
  }

  void add(Folder folder) { folders_.push_back(std::move(folder)); }

 private:
  std::vector<Folder> folders_;
};

}  // namespace dsec::layers
