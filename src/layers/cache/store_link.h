#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>

#include "layers/store/object_store.h"

namespace dsec::layers {

// The store and the patience with it, both of which the next server may change.
class StoreLink {
 public:
  void set(std::shared_ptr<ObjectStore> store, double timeout) {
    const std::lock_guard lock(mutex_);
    store_.swap(store);
    timeout_ = timeout;
  }

  std::shared_ptr<ObjectStore> store() const {
    const std::lock_guard lock(mutex_);
    return store_;
  }

  double timeout() const { return timeout_; }

  // Seconds to wait after that many failures in a row.
  static double backoff(int failures) {
    return std::min(0.025 * (1 << std::min(failures, 8)), 2.0);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<ObjectStore> store_;
  std::atomic<double> timeout_ = 0;
};

}  // namespace dsec::layers
