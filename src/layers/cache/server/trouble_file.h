#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <memory>
#include <span>

#include "layers/cache/cache.h"
#include "layers/cache/server/stall_history.h"

namespace dsec::layers {

// What became of lazy reads, in a file that the layer server writes and the server reads. Both map
// it, so asking takes no system call, and it outlives either. Times are Unix times. The layout is
// part of the protocol between the two.
struct TroubleFile {
  static constexpr double ongoing = StallHistory::ongoing;

  struct Span {
    std::atomic<uint64_t> layer;  // from `key_of`; 0 in an entry that is free
    std::atomic<double> from;
    std::atomic<double> to;
  };

  struct Note {
    Span span;
    std::array<char, 488> text;
  };

  // Overwrites its oldest entries.
  template <class Entry, size_t Size>
  struct Ring {
    std::atomic<uint64_t> added;
    std::atomic<double> latest;     // no entry ends later
    std::atomic<double> forgotten;  // nor did any that has been overwritten
    std::array<Entry, Size> entries;

    std::span<const Entry> used() const { return {entries.data(), std::min(added.load(), Size)}; }
  };
  using Notes = Ring<Note, 1024>;

  // A layer that the kernel has open through FUSE.
  struct Mount {
    std::atomic<uint64_t> layer;
    std::atomic<double> until;  // a sandbox made later has another mount of the layer
    std::atomic<bool> lost;
  };

  // Robust, and held by the layer server: the kernel marks it before any read fails of its death.
  pthread_mutex_t life;
  std::atomic<double> last_loss;
  Notes failures;
  Notes outages;
  StallHistory stalls;
  Ring<Mount, most_lazy_mounts> mounts;

  // Makes the file if need be.
  static Result<std::shared_ptr<TroubleFile>> map(const std::string& path);
  static uint64_t key_of(std::string_view digest);

  // Whether the layer server is alive.
  bool is_served() const;
  // As in Cache.
  ReadTrouble trouble(std::span<const LocalCopy> layers, double from, double to) const;
  bool is_lost(std::span<const LocalCopy> layers, double mounted_at) const;
};

}  // namespace dsec::layers
