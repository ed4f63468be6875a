#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "async/event.h"
#include "async/worker_pool.h"
#include "base/defer.h"
#include "layers/abandoned.h"

namespace dsec::layers {

// The outcome of a job. Read `result` once `done` is set.
template <class T>
struct Pending {
  Event done;
  Result<T> result = abandoned();
  Clock::time_point started_at = Clock::now();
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

  // Starts the job, waits for it, and gives its result.
  template <class T>
  Task<Result<T>> run(std::function<Result<T>()> job) {
    return result_of(start(std::move(job)));
  }

  // Waits for the jobs accepted so far, and joins the threads.
  void close();

 private:
  template <class T>
  static Task<Result<T>> result_of(std::shared_ptr<Pending<T>> pending) {
    co_await pending->done.wait();
    co_return std::move(pending->result);
  }

  std::mutex mutex_;
  std::condition_variable idle_;
  size_t unfinished_ = 0;
  bool closed_ = false;
  WorkerPool workers_;
};

// Jobs by key, so that however many ask for the same thing at once, it is done once.
template <class T>
class SharedJobs {
 public:
  explicit SharedJobs(size_t threads) : pool_(threads) {}

  // `job` is dropped if one with this key is under way.
  std::shared_ptr<const Pending<T>> join(const std::string& key, std::function<Result<T>()> job) {
    const std::lock_guard lock(mutex_);
    if (const auto found = running_.find(key); found != running_.end()) return found->second;
    return running_[key] = pool_.start<T>([this, key, job = std::move(job)] {
      const Defer leave([&] {
        const std::lock_guard again(mutex_);
        running_.erase(key);
      });
      return job();
    });
  }

  void close() { pool_.close(); }

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Pending<T>>> running_;
  JobPool pool_;
};

}  // namespace dsec::layers
