#include "layers/cache/threads.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/units.h"

namespace dsec::layers {

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  posted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  if (retired_.joinable()) retired_.join();
}

void Workers::post(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  jobs_.push_back(std::move(job));
  add_threads();
  posted_.notify_one();
}

void Workers::set_limit(size_t most) {
  const std::lock_guard lock(mutex_);
  if (stopping_ || most == most_) return;
  most_ = most;
  add_threads();
  posted_.notify_all();
}

void Workers::add_threads() {
  while (threads_.size() < std::min(busy_ + jobs_.size(), most_)) {
    try {
      threads_.emplace_back([this] { work(); });
    } catch (const std::system_error&) {
      return;
    }
  }
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    const auto is_wanted = [this] { return stopping_ || (!jobs_.empty() && busy_ < most_); };
    if (!posted_.wait_until(lock, after_seconds(idle_seconds_), is_wanted)) {
      if (threads_.size() > 1) break;
      posted_.wait(lock, is_wanted);
    }
    if (stopping_) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    ++busy_;
    lock.unlock();
    job();
    job = nullptr;  // what it owns goes with no lock held
    lock.lock();
    --busy_;
  }
  std::thread earlier = retire();
  lock.unlock();
  if (earlier.joinable()) earlier.join();
}

std::thread Workers::retire() {
  const auto own = std::ranges::find(threads_, std::this_thread::get_id(), &std::thread::get_id);
  std::thread earlier = std::exchange(retired_, std::move(*own));
  threads_.erase(own);
  return earlier;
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
