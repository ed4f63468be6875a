#include "layers/job_pool.h"

namespace dsec::layers {

bool JobPool::post(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  ++unfinished_;
  workers_.post([this, job = std::move(job)] {
    job();
    const std::lock_guard finishing(mutex_);
    if (--unfinished_ == 0) idle_.notify_all();
  });
  return true;
}

void JobPool::close() {
  {
    std::unique_lock lock(mutex_);
    closed_ = true;
    idle_.wait(lock, [this] { return unfinished_ == 0; });
  }
  workers_.stop();
}

}  // namespace dsec::layers
