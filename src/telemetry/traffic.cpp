#include "telemetry/traffic.h"

#include <algorithm>

#include "base/text.h"

namespace dsec::telemetry {

void Traffic::Route::add(int status, double seconds) {
  by_hundreds_.at(std::clamp(status / 100, 1, 5) - 1).fetch_add(1, std::memory_order_relaxed);
  // A stream lasts for as long as its client likes.
  if (status != 101) timer_.add(seconds);
}

Counts Traffic::Route::by_status() const {
  Counts counts;
  for (size_t index = 0; index < by_hundreds_.size(); ++index) {
    if (const int64_t count = by_hundreds_.at(index); count > 0)
      counts[concat(index + 1, "xx")] = count;
  }
  return counts;
}

Traffic::Route& Traffic::route(std::string name) {
  const std::lock_guard lock(mutex_);
  return routes_[std::move(name)];
}

void Traffic::visit(const std::function<void(const std::string&, const Route&)>& visitor) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, route] : routes_) visitor(name, route);
}

void Traffic::add_error(const Error& error) {
  errors_.at(static_cast<size_t>(error.cause)).add(error.code);
}

Counts Traffic::errors_caused_by(Cause cause) const {
  return errors_.at(static_cast<size_t>(cause)).read();
}

}  // namespace dsec::telemetry
