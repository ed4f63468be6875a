#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "backends/container/cell_pool.h"
#include "events/journal.h"

namespace dsec::backends {

// Whole containers, made from the pool's cells for the kinds of create that keep coming. Two
// creates are of a kind if they are one project's, and nothing inside their sandboxes would differ.
class Standbys {
 public:
  Standbys(Cells& cells, CellPool& pool, events::Journal journal, size_t most_kinds);

  // For every create. Gives a cell whose guest is configured and has run nothing, if there is one.
  std::optional<std::string> take(const Launch& launch, const Recipe& recipe);

  // Blocking. Forgets the kinds that have stopped coming, or whose layers are gone.
  void tidy();

  // Blocking, and last.
  void drain();

 private:
  struct Standby {
    std::string cell;
    Fd guest;  // a pidfd
  };

  struct Kind {
    Recipe recipe;
    std::string guest_config;  // encoded
    Clock::time_point asked_at;
    bool needs_standby = true;
    std::optional<Standby> standby;
  };

  bool keeps_coming(const std::string& key);
  bool is_sound(const Standby& standby) const;
  void keep_making(const std::stop_token& stop);
  Result<Standby> make(const Recipe& recipe, const std::string& guest_config);
  void discard(const Standby& standby);
  void forget_if(const std::function<bool(const Kind&)>& is_outdated);

  Cells& cells_;
  CellPool& pool_;
  const events::Journal journal_;
  const size_t most_kinds_;
  std::mutex mutex_;
  std::map<std::string, Kind> kinds_;
  std::map<size_t, Clock::time_point> last_seen_;  // by their keys' hashes, of the other kinds
  std::vector<Standby> unwanted_;                  // until `tidy`
  Deadline quiet_at_;
  std::condition_variable_any needed_;
  std::jthread maker_;
};

}  // namespace dsec::backends
