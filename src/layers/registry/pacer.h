#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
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
  // A host that limits manifests and blobs may still answer pings and give tokens.
  enum class Subject : uint8_t { preliminary, content };

  struct Limit {
    std::chrono::milliseconds retry_after{0};
    Subject subject = Subject::content;
    std::string how;  // such as "without credentials"
  };

  // Fails as overloaded, without waiting, if the pause has over half a minute to run.
  Result<Turn> wait_for_turn(const std::string& host, const std::stop_token& stop);

  // One of these ends each turn. The last is for a request that a limit might have let by, such
  // as one that met only a challenge.
  void note_limit(const std::string& host, Turn turn, const Limit& limit);
  void note_no_limit(const std::string& host, Turn turn, Subject subject);
  void note_no_verdict(const std::string& host, Turn turn);

  void end_pause(const std::string& host);

 private:
  struct Pause {
    Deadline end;
    web::Backoff backoff{std::chrono::milliseconds(200), std::chrono::seconds(60)};
    bool on_trial = false;
    Limit limit;  // the latest
  };

  void end_trial(const std::string& host, std::optional<Subject> answered);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t changes_ = 0;
  std::map<std::string, Pause> pauses_;
  std::set<std::string> logged_;
};

}  // namespace dsec::layers::registry
