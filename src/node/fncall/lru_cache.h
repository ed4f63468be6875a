#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace dsec::node {

// Values by key, within a bound on their sizes together. Safe from any thread.
template <class Value>
class LruCache {
 public:
  using Held = std::shared_ptr<const Value>;

  explicit LruCache(uint64_t most_bytes) : most_bytes_(most_bytes) {}

  uint64_t most_bytes() const { return most_bytes_; }

  Held find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->value;
  }

  // A key stands for its value, so one that is there already stays.
  void add(const std::string& key, Held value, uint64_t bytes) {
    std::list<Entry> dropped;  // after the lock
    const std::lock_guard lock(mutex_);
    if (bytes > most_bytes_ || index_.contains(key)) return;
    index_[key] = entries_.insert(entries_.end(), {key, std::move(value), bytes});
    for (bytes_ += bytes; bytes_ > most_bytes_;) {
      bytes_ -= entries_.front().bytes;
      index_.erase(entries_.front().key);
      dropped.splice(dropped.end(), entries_, entries_.begin());
    }
  }

 private:
  struct Entry {
    std::string key;
    Held value;
    uint64_t bytes;
  };

  uint64_t most_bytes_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // the least recently used first
  std::map<std::string, typename std::list<Entry>::iterator> index_;
  uint64_t bytes_ = 0;
};

}  // namespace dsec::node
