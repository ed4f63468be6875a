#pragma once

#include <atomic>

#include "async/worker_pool.h"
#include "backends/backend.h"
#include "node/sandbox.h"

namespace dsec::node {

// Makes layers of what running sandboxes have changed.
class Snapshots {
 public:
  Snapshots(layers::Catalog& catalog, backends::Backend& backend, PrivateLayers& private_layers);

  Task<Result<ImageInfo>> pack(const Caller& caller, SandboxPtr sandbox,
                               const PackRequest& request);

  // What a fork of it starts on. Gives up at the deadline, or once `abandoned` is set.
  Task<Result<LayerStack>> stack_for_forks(SandboxPtr sandbox, Deadline deadline, Event abandoned);

  // Blocking. Ends those under way, so that their sandboxes run again.
  void shut_down();

 private:
  struct Order {
    SandboxPtr sandbox;
    layers::LeaveOut leave_out;
    Deadline deadline = never;
    Event abandoned;
  };
  using Work = std::function<Result<>()>;

  Task<Result<LayerStack>> take(const Order& order);
  Task<Result<>> on_worker(const Order& order, const Work& work);
  Result<> may_go_on(const Order& order) const;
  size_t longest_chain_for(const LayerStack& stack) const;
  // These two block.
  Result<> add_snapshot(const Order& order, LayerStack& stack);
  Result<> shorten(const Order& order, LayerStack& stack) const;

  layers::Catalog& catalog_;
  backends::Backend& backend_;
  PrivateLayers& private_layers_;
  std::atomic<bool> stopping_ = false;
  WorkerPool workers_;
};

}  // namespace dsec::node
