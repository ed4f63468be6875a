#pragma once

#include <mutex>
#include <set>
#include <string>
#include <utility>

namespace dsec::layers {

// The names that batches are importing now, so that two do not pull one image. Safe from any
// thread.
class BusyNames {
 public:
  // False if it is taken.
  bool take(const std::string& project, const std::string& name) {
    const std::lock_guard lock(mutex_);
    return names_.emplace(project, name).second;
  }

  void release(const std::string& project, const std::string& name) {
    const std::lock_guard lock(mutex_);
    names_.erase({project, name});
  }

 private:
  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> names_;
};

}  // namespace dsec::layers
