#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "async/event.h"
#include "gpu/inventory.h"
#include "model/gpu.h"

namespace dsec::gpu {

struct Grant {
  std::vector<std::string> names;
  Access access;
};

// The GPUs are given back when its last copy goes, which must be before the allocator does.
using Lease = std::shared_ptr<const Grant>;

// A call soon gives its GPUs back, and a sandbox may keep them for hours.
enum class Holder : uint8_t { call, sandbox };

// Hands out a node's GPUs. Requests that want the same one are served in order, so those that share
// cannot starve one that does not. But none waits behind one that waits for a sandbox to end. Safe
// from any thread.
class Allocator {
 public:
  // A failure is given to whoever asks for a GPU.
  explicit Allocator(Result<std::vector<Gpu>> found);

  // `copies` leases at once, or none. It asks `is_wanted` 20 times a second.
  Task<Result<std::vector<Lease>>> acquire(const GpuRequest& request, size_t copies, Holder holder,
                                           Deadline deadline,
                                           const std::function<bool()>& is_wanted);

  // The most that a count can ask for.
  int64_t count() const { return std::ssize(units_); }

  // Fails if the node could never give that many at once.
  Result<> check_possible(const GpuRequest& request, size_t copies) const;

  // For a sandbox that has them already. Names that no GPU has now are passed over.
  Lease take_over(const std::vector<std::string>& names, bool shared);

 private:
  using Indexes = std::vector<size_t>;
  struct Use {
    int64_t sharers = 0;
    int64_t owners = 0;
  };
  struct Waiter {
    Indexes candidates;
    size_t count = 0;  // of them, for each copy
    size_t copies = 0;
    bool shared = false;
    Holder holder = Holder::call;
    Event granted;
    std::vector<Indexes> chosen;
  };

  Result<Waiter> resolve(const GpuRequest& request, size_t copies) const;
  std::optional<size_t> index_of(const std::string& name) const;
  bool choose(Waiter& waiter, std::vector<Use>& uses, const std::vector<bool>& awaited) const;
  void grant_in_order();
  Lease lease_of(const Indexes& chosen, bool shared, Holder holder);
  static void count(std::vector<Use>& uses, const Indexes& chosen, bool shared, int64_t change);

  std::optional<Error> failure_;
  std::vector<Gpu> gpus_;
  std::vector<Indexes> overlaps_;  // for each: itself, and its instances or its GPU
  Indexes units_;                  // those that a count draws from: none that has instances
  std::mutex mutex_;
  std::vector<Use> uses_;
  std::vector<Use> sandboxes_uses_;  // a part of those
  std::list<std::shared_ptr<Waiter>> queue_;
};

}  // namespace dsec::gpu
