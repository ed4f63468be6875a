#include "backends/vm/micro/templates.h"

#include <algorithm>

namespace dsec::backends {

Result<Origin> Templates::get(const std::string& key, const std::function<Result<Origin>()>& make) {
  std::shared_ptr<Slot> retired;  // its files are removed after the lock
  std::unique_lock table(mutex_);
  auto& entry = slots_[key];
  if (!entry) entry = std::make_shared<Slot>();
  const std::shared_ptr<Slot> slot = entry;
  slot->last_used = Clock::now();
  if (slots_.size() > most_) {
    auto last_use = [](const auto& each) { return each.second->last_used; };
    retired = slots_.extract(std::ranges::min_element(slots_, {}, last_use)).mapped();
  }
  table.unlock();
  retired.reset();

  const std::lock_guard making(slot->making);
  if (!slot->saved) {
    DSEC_ASSIGN(slot->saved, make());
  }
  return slot->saved;
}

}  // namespace dsec::backends
