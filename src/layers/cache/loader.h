#pragma once

#include "layers/cache/inventory.h"

namespace dsec::layers {

// Makes layers mountable: all at once, and each once however many ask. The store is called on
// other threads, so that a caller can give up on a call that hangs. Safe from any thread.
class Loader {
 public:
  enum class Extent : uint8_t { metadata, everything };

  Loader(Inventory& inventory, const StoreLink& link, Extent extent)
      : inventory_(inventory), link_(link), extent_(extent) {}
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader() { close(); }

  // The caller holds the layers. Gives a usable copy of each. The deadline is for the store, so
  // with one that has passed it gives what is here or fails at once.
  Result<std::vector<Copy>> load(std::span<const std::string> layers, Deadline deadline);

  // Fails the loads under way, and all later ones that need the store.
  void close();

 private:
  enum class Source : uint8_t { disk, store };

  struct Job {
    std::string digest;
    Source source = Source::store;
    bool has_begun = false;
    Clock::time_point progress_at = Clock::now();
    std::optional<Error> setback;  // why it is being retried
    std::optional<Result<>> outcome;
  };

  std::shared_ptr<Job> start(const std::string& digest, Source source);
  Result<> await(Job& job, Deadline deadline);
  // These need `mutex_`.
  Clock::time_point progress_of(const Job& job) const;
  void finish(Job& job, Result<> outcome);

  void run(Job& job);
  void reopen(const std::string& digest);
  Result<> fetch(Job& job);
  Result<> copy_out(Job& job, StoredLayer& stored, Part part, int file);
  Result<> retry(Job& job, const std::function<Result<>()>& step);

  Inventory& inventory_;
  const StoreLink& link_;
  const Extent extent_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::pair<std::string, Source>, std::shared_ptr<Job>> jobs_;
  Clock::time_point progress_at_;  // of any job
  bool closed_ = false;
  // Apart, so that what is here starts while the store is down.
  Workers reopeners_{8};
  Workers fetchers_{64};
};

}  // namespace dsec::layers
