#pragma once

#include "layers/cache/server/profiles.h"

namespace dsec::layers {

// Tells sequential reading from the scattered reads of a program that starts.
class ReadAhead {
 public:
  explicit ReadAhead(size_t chunks) : marks_(chunks) {}

  // Gives the chunks to fetch ahead, as a half-open range, or nothing if this one was just read.
  std::optional<std::pair<size_t, size_t>> note_read(size_t chunk, size_t widest, double now);

 private:
  struct Mark {
    double read_at = 0;
    size_t run = 0;       // of chunks read in order, ending with this one
    size_t ahead_to = 0;  // the end of what has been fetched ahead of that run
  };

  std::vector<Mark> marks_;
};

// A partial layer's data, read as if all of it were here. Safe from any thread.
class LazyData {
 public:
  // Gets every byte that was asked for, or nothing after a failure has been recorded.
  using Reply = std::function<void(std::optional<std::string_view>)>;
  // Tries to answer with so many bytes of a file, from the read's offset, and says if it has.
  using ReplyFromFile = std::function<bool(int file, size_t size)>;

  LazyData(Fetcher::Layer layer, Fetcher& fetcher, Profiles& profiles, const Inventory& inventory)
      : layer_(std::move(layer)),
        fetcher_(fetcher),
        profiles_(profiles),
        inventory_(inventory),
        read_ahead_(layer_->blob().chunks.size()) {}

  const PartialCopy& layer() const { return *layer_; }

  // Short only where the data ends. Unless `from_file` answers, `reply` is called once, at once or
  // from another thread.
  void read(uint64_t offset, size_t size, const ReplyFromFile& from_file, Reply reply);

 private:
  void assemble(uint64_t offset, size_t size, Reply reply);
  std::vector<size_t> note_read(size_t first, size_t last);

  const Fetcher::Layer layer_;
  Fetcher& fetcher_;
  Profiles& profiles_;
  const Inventory& inventory_;
  std::mutex mutex_;
  ReadAhead read_ahead_;
};

}  // namespace dsec::layers
