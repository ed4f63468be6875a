#pragma once

#include "layers/cache/inventory.h"
#include "layers/cache/server/trouble_log.h"

namespace dsec::layers {

// Brings chunks of data from the store: each once however many want it, and neighbours in one
// request. Nothing here waits for the store, so a call that hangs delays no deadline.
// Safe from any thread.
class Fetcher {
 public:
  using Layer = std::shared_ptr<PartialCopy>;
  // Gets the chunk, or null after a failure has been recorded. Called once, on any thread.
  using Done = std::function<void(size_t index, const std::string* bytes)>;
  // Each has threads of its own, so none queues behind a less urgent one.
  enum class Reason : uint8_t { demand, read_ahead, profile };

  Fetcher(Inventory& inventory, const StoreLink& link, TroubleLog& log)
      : inventory_(inventory), link_(link), log_(log) {}

  // For a read that is waiting. Retries until the store's timeout. Gives the chunks for which
  // `done` will not be called, because they have reached the cache meanwhile.
  std::vector<size_t> demand(const Layer& layer, std::span<const size_t> chunks, const Done& done);
  // One try, for those that are neither here nor on their way.
  void prefetch(const Layer& layer, std::span<const size_t> chunks, Reason reason);

 private:
  using Key = std::pair<uint64_t, size_t>;  // a copy's serial, and a chunk
  using Bytes = std::shared_ptr<const std::string>;

  struct Waiter {
    Done done;
    double since = 0;
    Deadline deadline;
    bool gets_one_try = false;
  };

  struct Want {
    Layer layer;
    std::vector<Waiter> waiters;
    uint64_t flight = 0;        // the request that is to bring it; 0 if none has left yet
    Deadline again_at = never;  // when to send another
    int failures = 0;
    int damages = 0;
    std::optional<Error> setback;
  };

  // A request that has not returned.
  struct Flight {
    uint64_t layer;
    Reason reason;
    Deadline overdue_at;
  };

  // A chunk that the cache had no room for.
  struct Unkept {
    Key key;
    Bytes bytes;
    Deadline until;
  };

  struct Defeat {
    Layer layer;
    size_t index;
    Error error;
    Waiter waiter;
  };

  // These need `mutex_`.
  void send(const Key& key, Want& want, Reason reason);
  bool failed_lately(const Key& key) const;
  Bytes in_memory(const Key& key) const;
  void turn_back(const Key& key);
  void make_up_for_overdue(Deadline now);
  void give_up(const Key& key, Want& want, const auto& is_due, std::vector<Defeat>& defeats);

  void fly(Key first, Reason reason);
  void arrive(const Layer& layer, size_t index, const Bytes& chunk);
  void keep(const Layer& layer, size_t index, const Bytes& chunk);
  void miss(const Key& key, uint64_t flight, const Error& error);
  void watch();
  void announce(std::vector<Defeat> defeats);

  Inventory& inventory_;
  const StoreLink& link_;
  TroubleLog& log_;

  std::mutex mutex_;
  std::map<Key, Want> wants_;
  std::set<Key> awaited_;
  uint64_t last_flight_ = 0;
  std::map<uint64_t, Flight> flights_;
  std::set<uint64_t> hung_layers_;  // with so many overdue flights that they get no more
  std::map<Key, Bytes> arrived_;    // on their way into the cache
  std::deque<Unkept> unkept_;       // the oldest comes first
  std::map<Key, Deadline> failed_chunks_;
  std::map<uint64_t, Deadline> failing_layers_;  // with no success since

  static constexpr std::array<size_t, 3> threads = {64, 8, 8};  // by reason
  std::array<Workers, 3> workers_ = {Workers(threads[0]), Workers(threads[1]), Workers(threads[2])};
  Ticker ticker_{0.05, [this] { watch(); }};
};

}  // namespace dsec::layers
