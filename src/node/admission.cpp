#include "node/admission.h"

#include "base/text.h"

namespace dsec::node {

Task<Result<>> Admission::acquire(int64_t count, Deadline deadline, Event wake) {
  if (count > capacity_) {
    Failure failure = overloaded(concat(count, " sandboxes are more than the node's capacity of ",
                                        capacity_, " (max_sandboxes)"));
    failure.error().retryable = false;
    co_return failure;
  }
  std::unique_lock lock(mutex_);
  if (queue_.empty() && admitted_ + count <= capacity_) {
    admitted_ += count;
    co_return Result<>();
  }
  if (queue_.size() >= longest_queue_) {
    co_return overloaded(
        concat("the node is full, and so is its queue of ", longest_queue_, " (max_queued)"));
  }
  const auto waiter = std::make_shared<Waiter>(count, wake);
  const auto place = queue_.insert(queue_.end(), waiter);
  lock.unlock();

  co_await wake.wait(deadline);

  lock.lock();
  if (waiter->granted) co_return Result<>();
  queue_.erase(place);
  grant_in_order();
  co_return overloaded(
      concat("the node stayed at its capacity of ", capacity_, " sandboxes until the timeout"));
}

void Admission::take_over() {
  const std::lock_guard lock(mutex_);
  ++admitted_;
}

void Admission::release(int64_t count) {
  const std::lock_guard lock(mutex_);
  admitted_ -= count;
  grant_in_order();
}

// A large request at the front holds back small ones, or it would never be served.
void Admission::grant_in_order() {
  while (!queue_.empty() && admitted_ + queue_.front()->count <= capacity_) {
    Waiter& first = *queue_.front();
    admitted_ += first.count;
    first.granted = true;
    first.wake.set();
    queue_.pop_front();
  }
}

Admission::Usage Admission::usage() const {
  const std::lock_guard lock(mutex_);
  return {admitted_, std::ssize(queue_), capacity_};
}

}  // namespace dsec::node
