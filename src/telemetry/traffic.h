#pragma once

#include <functional>
#include <mutex>

#include "base/error.h"
#include "telemetry/counters.h"

namespace dsec::telemetry {

// The requests that this server has answered. Its labels come from the table of routes and never
// from a request, so their number is bounded.
class Traffic {
 public:
  class Route {
   public:
    void add(int status, double seconds);
    Counts by_status() const;  // "2xx" and so on
    Latencies latencies() const { return timer_.read(); }

   private:
    std::array<std::atomic<int64_t>, 5> by_hundreds_{};
    Timer timer_;
  };

  // It lasts as long as this does.
  Route& route(std::string name);
  void visit(const std::function<void(const std::string& name, const Route&)>& visitor) const;

  void add_error(const Error& error);
  Counts errors_caused_by(Cause cause) const;  // by code

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Route> routes_;
  std::array<CountsBy<ErrorCode>, names_of(Cause{}).size()> errors_;
};

}  // namespace dsec::telemetry
