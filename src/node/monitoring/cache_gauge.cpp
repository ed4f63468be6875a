#include "node/monitoring/cache_gauge.h"

namespace dsec::node {
namespace {

constexpr double cache_answer_seconds = 2;

}  // namespace

Event CacheGauge::ask() {
  const std::lock_guard lock(mutex_);
  if (answered_ && !answered_->is_set()) return *answered_;
  const Event answered = answered_.emplace();
  asker_.post([this, answered] {
    const Result<CacheUse> use = measure_();
    const std::lock_guard again(mutex_);
    if (use) last_ = *use;
    answered.set();
  });
  return answered;
}

Task<CacheUse> CacheGauge::read() {
  const Event answered = ask();
  co_await answered.wait(after_seconds(cache_answer_seconds));
  const std::lock_guard lock(mutex_);
  co_return last_;
}

}  // namespace dsec::node
