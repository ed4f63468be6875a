#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <thread>

#include "base/units.h"
#include "layers/batches/batch.h"

namespace dsec::layers {

// Threads that carry out the items of all batches. A free one serves the batch that has the fewest.
class WorkQueue {
 public:
  explicit WorkQueue(size_t threads);
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;
  ~WorkQueue() { stop(); }

  void add(std::shared_ptr<Batch> batch, std::deque<Item> items);

  // Takes back the items that no thread is working on.
  std::deque<Item> withdraw(const Batch& batch);

  // Waits for the items under way, and drops the rest.
  void stop();

 private:
  struct Line {
    std::shared_ptr<Batch> batch;
    std::deque<Item> fresh;
    std::multimap<Deadline, Item> postponed;
    size_t under_way = 0;
    bool withdrawn = false;

    Deadline ready_at() const;
    Item take();
    bool is_spent() const { return under_way == 0 && fresh.empty() && postponed.empty(); }
  };
  using Lines = std::list<Line>;

  void serve();
  Lines::iterator wait_for_work(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable changed_;
  Lines lines_;  // the one served last is last
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace dsec::layers
