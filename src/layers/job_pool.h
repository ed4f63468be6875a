#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "async/event.h"
#include "async/worker_pool.h"
#include "layers/abandoned.h"

namespace dsec::layers {

// The outcome of a job. Read `result` once `done` is set.
template <class T>
struct Pending {
  Event done;
  Result<T> result = abandoned();
};

// Threads that finish every job that they accept, so that no one waits for ever after a shutdown.
// A job owns what it uses: the task that started it may be destroyed first.
class JobPool {
 public:
  explicit JobPool(size_t threads) : workers_(threads) {}

  // False, and does nothing, once close() has been called.
  bool post(std::function<void()> job);

  template <class T>
  std::shared_ptr<Pending<T>> start(std::function<Result<T>()> job) {
    auto pending = std::make_shared<Pending<T>>();
    const bool accepted = post([pending, job = std::move(job)] {
      try {
        pending->result = job();
      } catch (const std::exception& exception) {
        pending->result = platform_fault(exception.what());
      }
      pending->done.set();
    });
    if (!accepted) pending->done.set();
    return pending;
  }

  // Waits for the jobs accepted so far, and joins the threads.
  void close();

 private:
  std::mutex mutex_;
  std::condition_variable idle_;
  size_t unfinished_ = 0;
  bool closed_ = false;
  WorkerPool workers_;
};

}  // namespace dsec::layers
