#include "backends/container/cell_pool.h"

#include "base/log.h"

namespace dsec::backends {

std::optional<PreparedCell> CellPool::take() {
  const std::lock_guard lock(mutex_);
  if (ready_.empty()) return std::nullopt;
  PreparedCell cell = std::move(ready_.front());
  ready_.pop_front();
  return cell;
}

void CellPool::refill(int64_t disk_mb) {
  const std::lock_guard lock(mutex_);
  for (; ready_.size() + under_way_ < size_; ++under_way_) {
    workers_.post([this, disk_mb] {
      Result<PreparedCell> cell = cells_.prepare(disk_mb);
      if (!cell) log_warning("could not prepare a sandbox: " + cell.error().message);
      const std::lock_guard again(mutex_);
      --under_way_;
      if (cell) ready_.push_back(std::move(*cell));
    });
  }
}

void CellPool::drain() {
  workers_.stop();
  while (const std::optional<PreparedCell> cell = take()) best_effort(cells_.remove(cell->name));
}

}  // namespace dsec::backends
