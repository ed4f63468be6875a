#pragma once

#include <set>
#include <string>

#include "base/result.h"
#include "model/event_log.h"

namespace dsec::events {

// Beyond these an event is only counted.
inline constexpr int64_t most_stored_of_a_kind = 256;
inline constexpr int64_t most_stored_alike = 3;  // with one kind and subject

struct Occurrence {
  std::string_view kind;  // one of ours, never the sandbox's text
  std::string_view subject;
  std::string_view detail;
  int64_t count = 1;  // more are counted, and one is stored
};

// The events of a node's sandboxes, by their backend's handle. It keeps nothing in memory, so any
// thread or process may write. Every call blocks, briefly.
class Journal {
 public:
  explicit Journal(const std::string& state_dir) : dir_(state_dir + "/events") {}

  Result<> record(const std::string& handle, const Occurrence& what) const;
  // For a counter that the kernel keeps: `what.count` is its total, and only growth is recorded.
  Result<> record_total(const std::string& handle, const Occurrence& what) const;

  // The items are those numbered above `after`.
  Result<EventLog> read(const std::string& handle, int64_t after = 0) const;
  // Its `counts` alone, at less cost.
  Result<std::map<std::string, int64_t>> counts(const std::string& handle) const;

  // Starts the time for which an ended sandbox's events are kept.
  void note_ended(const std::string& handle) const;
  // Removes those last written before the Unix time `cutoff`, but for the `live`.
  Result<> prune(const std::set<std::string>& live, double cutoff) const;

 private:
  Result<> write(const std::string& handle, const Occurrence& what, bool is_total) const;
  std::string file_of(const std::string& handle) const { return dir_ + "/" + handle; }

  std::string dir_;
};

}  // namespace dsec::events
