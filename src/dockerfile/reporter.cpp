#include "dockerfile/reporter.h"

namespace dsec::dockerfile {
namespace {

constexpr double beat_seconds = 0.5;

}  // namespace

void Reporter::enter(const Step& step, size_t step_count) {
  unannounced_ = &step;
  place_ = {
      .step = place_.step + 1, .step_count = static_cast<int64_t>(step_count), .line = step.line};
}

Task<Result<>> Reporter::announce(bool cached) {
  const Step* step = std::exchange(unannounced_, nullptr);
  if (step == nullptr) co_return listening_;
  BuildProgress start = place_;
  start.instruction = step->text;
  start.cached = cached;
  DSEC_CO_TRY(co_await send(start));
  co_return co_await print(step->notice);
}

Task<Result<>> Reporter::print(std::string output) {
  if (output.empty()) co_return listening_;
  BuildProgress more = place_;
  more.output = std::move(output);
  co_return co_await send(more);
}

Task<> Reporter::beat_until(const Event& done) {
  while (listening_) {
    const bool is_done = co_await done.wait(after_seconds(beat_seconds));
    if (is_done) break;
    const BuildProgress beat = place_;
    if (!sending_) best_effort(co_await send(beat));
  }
}

Task<Result<>> Reporter::send(const BuildProgress& progress) {
  while (sending_) {
    const Event earlier = *sending_;
    co_await earlier.wait();
  }
  DSEC_CO_TRY(listening_);
  const Event sent = sending_.emplace();
  listening_ = co_await on_progress_(progress);
  sending_.reset();
  sent.set();
  co_return listening_;
}

}  // namespace dsec::dockerfile
