#include "layers/in_parallel.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

namespace dsec::layers {

Result<> in_parallel(size_t count, const std::function<Result<>(size_t)>& work) {
  constexpr size_t most_threads = 16;
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  Result<> outcome;
  auto attempt = [&](size_t index) -> Result<> {
    try {
      return work(index);
    } catch (const std::exception& exception) {
      return platform_fault(exception.what());
    }
  };
  auto serve = [&] {
    for (size_t index = next++; index < count; index = next++) {
      Result<> done = attempt(index);
      if (done) continue;
      next = count;
      const std::lock_guard lock(mutex);
      if (outcome) outcome = std::move(done);
    }
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min(count, most_threads)) helpers.emplace_back(serve);
  serve();
  helpers.clear();
  return outcome;
}

}  // namespace dsec::layers
