#pragma once

#include <atomic>

#include "async/worker_pool.h"
#include "backends/fncall/runner.h"
#include "gpu/allocator.h"
#include "node/density/shortages.h"
#include "node/fncall/fair_queue.h"
#include "node/fncall/program.h"

namespace dsec::node {

// One request, for as long as it is served.
struct Errand {
  Caller caller;
  std::optional<double> queue_seconds;
  Deadline deadline = never;
  std::atomic<bool> is_cancelled = false;

  // Of a wait that begins now.
  Deadline end_of_wait() const {
    return queue_seconds ? std::min(after_seconds(*queue_seconds), deadline) : deadline;
  }
};

// Gives steps their turns, their GPUs and a thread, and tells the platform's faults from theirs.
class StepExecutor {
 public:
  struct Parts {
    backends::StepRunner& runner;
    layers::Catalog& catalog;
    gpu::Allocator& gpus;
    const Shortages& shortages;
  };

  // What a turn is for. The two functions may be empty, and are called where they may block.
  struct Turn {
    backends::Step step;
    std::optional<GpuRequest> gpus;
    std::function<Result<>(backends::Step& step)> before;
    std::function<void(backends::StepResult& done)> after;
    std::function<bool()> is_wanted;  // beyond the errand's own say
    bool goes_first = false;
  };

  StepExecutor(const Parts& parts, const FairQueue::Limits& limits)
      : parts_(parts), queue_(limits), workers_(limits.places) {}

  Task<Result<backends::StepResult>> run(const Errand& errand, const Program& program, Turn& turn);

  // They cannot wait for the next server.
  void shed_those_with_deadlines() { sheds_ = true; }

  // Blocking. Kills the steps that run.
  void shut_down();

 private:
  Result<backends::StepResult> run_now(const Program& program, const backends::Step& step) const;
  Result<backends::StepResult> run_once(const backends::Step& step) const;

  Parts parts_;
  FairQueue queue_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> sheds_ = false;
  WorkerPool workers_;
};

// The error for an image that lacks what the program's language needs.
Failure missing_toolchain(const Program& program, std::string_view sign);

}  // namespace dsec::node
