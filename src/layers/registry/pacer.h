#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/units.h"
#include "layers/web/retry.h"

namespace dsec::layers::registry {

// Holds back every request to a host that has said "too many". After the pause one request goes
// alone, and the others follow only if it gets through.
class Pacer {
 public:
  enum class Turn : uint8_t { ordinary, trial };

  // Fails as overloaded, without waiting, if the pause has over half a minute to run.
  Result<Turn> wait_for_turn(const std::string& host, const std::stop_token& stop);

  // One of these ends each turn.
  void note_limit(const std::string& host, Turn turn, std::chrono::milliseconds retry_after);
  void note_no_limit(const std::string& host, Turn turn);

  void end_pause(const std::string& host);

 private:
  struct Pause {
    Deadline end;
    web::Backoff backoff{std::chrono::milliseconds(200), std::chrono::seconds(60)};
    bool on_trial = false;
  };

  std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t changes_ = 0;
  std::map<std::string, Pause> pauses_;
};

}  // namespace dsec::layers::registry
