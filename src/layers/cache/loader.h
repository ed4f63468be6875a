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

  // The caller holds the layers. Gives a usable copy of each.
  Result<std::vector<Copy>> load(std::span<const std::string> layers, Deadline deadline);

  // Fails the loads under way, and all later ones that need the store.
  void close();

 private:
  struct Job {
    std::string digest;
    Clock::time_point progress_at = Clock::now();
    std::optional<Error> setback;  // why it is being retried
    std::optional<Result<>> outcome;
  };

  std::shared_ptr<Job> start(const std::string& digest);
  Result<> await(Job& job, Deadline deadline);
  void finish(Job& job, Result<> outcome);

  Result<> run(Job& job);
  bool reopen(const Copy& copy);
  Result<> copy_out(Job& job, StoredLayer& stored, Part part, int file);
  Result<> retry(Job& job, const std::function<Result<>()>& step);

  Inventory& inventory_;
  const StoreLink& link_;
  const Extent extent_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::shared_ptr<Job>> jobs_;
  bool closed_ = false;
  Workers workers_{64};
};

}  // namespace dsec::layers
