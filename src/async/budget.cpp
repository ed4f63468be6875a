#include "async/budget.h"

#include <algorithm>

namespace dsec {

Budget::Share::~Share() {
  const std::lock_guard lock(budget_.mutex_);
  if (granted_.is_set()) {
    budget_.free_ += amount_;
  } else {
    budget_.waiting_.remove(this);
  }
  budget_.grant_what_fits();
}

void Budget::Share::shrink_to(size_t amount) {
  const std::lock_guard lock(budget_.mutex_);
  const size_t spare = amount_ - std::min(amount, amount_);
  amount_ -= spare;
  budget_.free_ += spare;
  budget_.grant_what_fits();
}

Task<std::unique_ptr<Budget::Share>> Budget::take(size_t amount, Deadline deadline) {
  auto share = std::make_unique<Share>(*this, std::min(amount, total_));
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(share.get());
    grant_what_fits();
  }
  const bool is_granted = co_await share->granted_.wait(deadline);
  if (!is_granted) share.reset();
  co_return share;
}

// None overtakes, or a large share could wait for ever.
void Budget::grant_what_fits() {
  while (!waiting_.empty() && waiting_.front()->amount_ <= free_) {
    free_ -= waiting_.front()->amount_;
    waiting_.front()->granted_.set();
    waiting_.pop_front();
  }
}

}  // namespace dsec
