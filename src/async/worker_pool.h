#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "async/event.h"
#include "async/task.h"

namespace dsec {

// A fixed number of threads for work that blocks, taken in order.
class WorkerPool {
 public:
  explicit WorkerPool(size_t threads);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  void post(std::function<void()> work);

  // Runs `work`, which returns a Result, on a worker, and resumes on the caller's loop.
  // Pass a named lambda (see task.h).
  template <class Work>
  auto run(Work& work) -> Task<decltype(work())> {
    std::optional<decltype(work())> result;
    const Event done;
    post([&work, &result, done] {
      try {
        result.emplace(work());
      } catch (const std::exception& exception) {
        result.emplace(platform_fault(exception.what()));
      }
      done.set();
    });
    co_await done.wait();
    co_return std::move(result).value();
  }

  // Finishes the work under way, drops the rest, and joins the threads.
  void stop();

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> queue_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace dsec
