#pragma once

#include "layers/cache/server/fetcher.h"

namespace dsec::layers {

// What images read when they start: recorded here, kept in the store, and prefetched on any node.
// A profile is only a hint. No call waits for the store, and all are safe from any thread.
class Profiles {
 public:
  Profiles(Fetcher& fetcher, const Inventory& inventory, const StoreLink& link)
      : fetcher_(fetcher), inventory_(inventory), link_(link) {}

  // The image is about to start. `cold` has the digests of those layers that are not mounted. Only
  // they are recorded: the others have readers of their own, and pages that give no reads.
  void begin(const std::string& image, const std::vector<Fetcher::Layer>& layers,
             const std::set<std::string>& cold);
  void note_read(const std::string& layer, size_t chunk);

 private:
  using Read = std::pair<std::string, size_t>;  // a layer's digest, and a chunk

  struct Recording {
    std::set<std::string> layers;
    Clock::time_point began = Clock::now();
    std::vector<Read> reads;
    Clock::time_point last_read;
    size_t reads_considered = 0;
    std::optional<std::vector<Read>> stored;  // once it is known
    bool is_storing = false;
  };

  void load(const std::string& image, const std::shared_ptr<Recording>& recording,
            const std::vector<Fetcher::Layer>& layers);
  void store_changes();
  void store(const std::string& image, const std::shared_ptr<Recording>& recording, bool is_over);

  Fetcher& fetcher_;
  const Inventory& inventory_;
  const StoreLink& link_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Recording>> recordings_;  // by image
  Workers workers_{16};
  Ticker ticker_{0.25, [this] { store_changes(); }};
};

}  // namespace dsec::layers
