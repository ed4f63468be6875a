#include "layers/cache/threads.h"

#include "base/units.h"

namespace dsec::layers {

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  posted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::post(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  jobs_.push_back(std::move(job));
  if (jobs_.size() > idle_ && threads_.size() < most_) threads_.emplace_back([this] { work(); });
  posted_.notify_one();
}

void Workers::work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    ++idle_;
    posted_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    --idle_;
    if (stopping_) return;
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

Ticker::Ticker(double seconds, std::function<void()> step)
    : thread_([this, seconds, step = std::move(step)] {
        for (;;) {
          std::unique_lock lock(mutex_);
          changed_.wait_until(lock, after_seconds(seconds), [this] { return woken_ || stopping_; });
          if (stopping_) return;
          woken_ = false;
          lock.unlock();
          step();
        }
      }) {}

Ticker::~Ticker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Ticker::wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

}  // namespace dsec::layers
