#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "async/worker_pool.h"
#include "backends/container/cells.h"

namespace dsec::backends {

// Work that is done ahead waits for so long without a create, which is enough for one and a short
// first command.
inline constexpr double quiet_seconds = 0.02;

// Cells prepared ahead, so that a create pays only for what depends on its image.
class CellPool {
 public:
  CellPool(Cells& cells, size_t size);

  std::optional<PreparedCell> take();

  // As `take`, but the pool counts the cell as its own until `end_loan`.
  std::optional<PreparedCell> lend();
  void end_loan();

  // For every create. The next likely wants a disk like this one's.
  void note_create(int64_t disk_mb);

  // Tops the pool up in the background.
  void refill();

  // Blocking. Removes the prepared cells.
  void drain();

 private:
  void await_turn();

  Cells& cells_;
  size_t size_;
  std::mutex mutex_;
  std::deque<PreparedCell> ready_;
  int64_t disk_mb_ = SandboxSpec().disk_limit_mb;
  size_t lent_ = 0;
  size_t under_way_ = 0;
  size_t begun_ = 0;  // of those under way
  Deadline quiet_at_;
  std::condition_variable taken_;
  WorkerPool workers_;
};

}  // namespace dsec::backends
