#include "layers/batches/work_queue.h"

#include <algorithm>
#include <utility>

namespace dsec::layers {

Deadline WorkQueue::Line::ready_at() const {
  if (!fresh.empty()) return {};
  return postponed.empty() ? never : postponed.begin()->first;
}

Item WorkQueue::Line::take() {
  if (fresh.empty()) return std::move(postponed.extract(postponed.begin()).mapped());
  Item item = std::move(fresh.front());
  fresh.pop_front();
  return item;
}

WorkQueue::WorkQueue(size_t threads) {
  while (threads_.size() < threads) threads_.emplace_back([this] { serve(); });
}

void WorkQueue::add(std::shared_ptr<Batch> batch, std::deque<Item> items) {
  if (items.empty()) return;
  const std::lock_guard lock(mutex_);
  lines_.push_front({.batch = std::move(batch), .fresh = std::move(items)});
  changed_.notify_all();
}

std::deque<Item> WorkQueue::withdraw(const Batch& batch) {
  const std::lock_guard lock(mutex_);
  const auto line =
      std::ranges::find_if(lines_, [&](const Line& each) { return each.batch.get() == &batch; });
  if (line == lines_.end()) return {};
  line->withdrawn = true;
  std::deque<Item> items = std::exchange(line->fresh, {});
  while (!line->postponed.empty()) items.push_back(line->take());
  if (line->is_spent()) lines_.erase(line);
  return items;
}

void WorkQueue::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  threads_.clear();
}

void WorkQueue::serve() {
  std::unique_lock lock(mutex_);
  for (auto line = wait_for_work(lock); line != lines_.end(); line = wait_for_work(lock)) {
    lines_.splice(lines_.end(), lines_, line);
    Item item = line->take();
    ++line->under_way;
    lock.unlock();
    const std::optional<Deadline> again = line->batch->carry_out(item);
    lock.lock();
    --line->under_way;
    if (again) {
      const auto placed =
          line->postponed.emplace(line->withdrawn ? Deadline() : *again, std::move(item));
      if (placed == line->postponed.begin()) changed_.notify_all();
    }
    if (line->is_spent()) lines_.erase(line);
  }
}

WorkQueue::Lines::iterator WorkQueue::wait_for_work(std::unique_lock<std::mutex>& lock) {
  while (!stopping_) {
    const Deadline now = Clock::now();
    Deadline soonest = never;
    auto best = lines_.end();
    for (auto line = lines_.begin(); line != lines_.end(); ++line) {
      soonest = std::min(soonest, line->ready_at());
      if (line->ready_at() > now) continue;
      if (best == lines_.end() || line->under_way < best->under_way) best = line;
    }
    if (best != lines_.end()) return best;
    if (soonest == never) {
      changed_.wait(lock);
    } else {
      changed_.wait_until(lock, soonest);
    }
  }
  return lines_.end();
}

}  // namespace dsec::layers
