#include "backends/container/cell_pool.h"

#include <algorithm>

#include "base/cores.h"
#include "base/log.h"

namespace dsec::backends {

CellPool::CellPool(Cells& cells, size_t size)
    : cells_(cells), size_(size), workers_(std::clamp<size_t>(core_count() / 4, 2, 32)) {}

std::optional<PreparedCell> CellPool::take() {
  const std::lock_guard lock(mutex_);
  if (ready_.empty()) return std::nullopt;
  PreparedCell cell = std::move(ready_.front());
  ready_.pop_front();
  if (ready_.size() + begun_ < size_ / 2) taken_.notify_all();
  return cell;
}

std::optional<PreparedCell> CellPool::lend() {
  const std::lock_guard lock(mutex_);
  if (ready_.empty()) return std::nullopt;
  PreparedCell cell = std::move(ready_.front());
  ready_.pop_front();
  ++lent_;
  return cell;
}

void CellPool::end_loan() {
  const std::lock_guard lock(mutex_);
  --lent_;
}

void CellPool::note_create(int64_t disk_mb) {
  const std::lock_guard lock(mutex_);
  disk_mb_ = disk_mb;
  quiet_at_ = after_seconds(quiet_seconds);
}

// A refill takes more CPU time than a create, and would slow the one that it follows. So it waits
// for a quiet moment, while the pool is half full.
void CellPool::await_turn() {
  std::unique_lock lock(mutex_);
  while (ready_.size() + begun_ >= size_ / 2 && Clock::now() < quiet_at_)
    taken_.wait_until(lock, Deadline(quiet_at_));
  ++begun_;
}

void CellPool::refill() {
  const std::lock_guard lock(mutex_);
  for (; ready_.size() + lent_ + under_way_ < size_; ++under_way_) {
    workers_.post([this, disk_mb = disk_mb_] {
      await_turn();
      Result<PreparedCell> cell = cells_.prepare(disk_mb);
      if (!cell) log_warning("could not prepare a sandbox: " + cell.error().message);
      const std::lock_guard again(mutex_);
      --under_way_;
      --begun_;
      if (cell) ready_.push_back(std::move(*cell));
    });
  }
}

void CellPool::drain() {
  workers_.stop();
  while (const std::optional<PreparedCell> cell = take()) best_effort(cells_.remove(cell->name));
}

}  // namespace dsec::backends
