#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/units.h"
#include "layers/abandoned.h"

namespace dsec::layers {

// Sleeps, unless the work is called off first.
inline Result<> pause_for(double seconds, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, after_seconds(seconds),
                                           [] { return false; });
  if (stop.stop_requested()) return abandoned();
  return {};
}

}  // namespace dsec::layers
