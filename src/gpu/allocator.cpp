#include "gpu/allocator.h"

#include <algorithm>

#include "base/text.h"

namespace dsec::gpu {
namespace {

constexpr double check_seconds = 0.05;

bool is_part_of(const Gpu& instance, const Gpu& whole) {
  return std::ranges::includes(instance.access.devices, whole.access.devices);
}

}  // namespace

Allocator::Allocator(Result<std::vector<Gpu>> found) {
  if (!found) failure_ = found.error();
  gpus_ = std::move(found).value_or(std::vector<Gpu>());
  uses_.resize(gpus_.size());
  sandboxes_uses_.resize(gpus_.size());
  overlaps_.resize(gpus_.size());
  for (size_t one = 0; one < gpus_.size(); ++one) {
    bool has_instances = false;
    for (size_t other = 0; other < gpus_.size(); ++other) {
      const bool contains = is_part_of(gpus_[other], gpus_[one]);
      if (contains || is_part_of(gpus_[one], gpus_[other])) overlaps_[one].push_back(other);
      has_instances = has_instances || (contains && other != one);
    }
    if (!has_instances) units_.push_back(one);
  }
}

std::optional<size_t> Allocator::index_of(const std::string& name) const {
  for (size_t index = 0; index < gpus_.size(); ++index) {
    if (std::ranges::count(gpus_[index].names, name) > 0) return index;
  }
  return std::nullopt;
}

Result<Allocator::Waiter> Allocator::resolve(const GpuRequest& request, size_t copies) const {
  if (failure_) return platform_fault("the node cannot use its GPUs: " + failure_->message);
  if (gpus_.empty())
    return invalid_request("the node has no GPU: it found no CDI spec and no NVIDIA driver");
  std::vector<std::string> known;
  known.reserve(gpus_.size());
  for (const Gpu& gpu : gpus_) known.push_back(gpu.names.at(0));

  Waiter waiter = {units_, static_cast<size_t>(request.count), copies, request.shared};
  if (!request.devices.empty()) {
    waiter.candidates.clear();
    waiter.count = request.devices.size();
  }
  for (const std::string& name : request.devices) {
    const std::optional<size_t> index = index_of(name);
    if (!index)
      return invalid_request(
          concat("no GPU is called ", quote(name), "; there are ", join(known, ", ")));
    waiter.candidates.push_back(*index);
  }
  std::vector<Use> none_in_use(gpus_.size());
  if (Waiter trial = waiter; !choose(trial, none_in_use, std::vector<bool>(gpus_.size()))) {
    return invalid_request(concat("the node cannot give ", copies, " x ", waiter.count,
                                  " of these GPUs at once; it has ", join(known, ", ")));
  }
  return waiter;
}

Result<> Allocator::check_possible(const GpuRequest& request, size_t copies) const {
  DSEC_TRY(resolve(request, copies));
  return {};
}

void Allocator::count(std::vector<Use>& uses, const Indexes& chosen, bool shared, int64_t change) {
  for (const size_t index : chosen) (shared ? uses[index].sharers : uses[index].owners) += change;
}

bool Allocator::choose(Waiter& waiter, std::vector<Use>& uses,
                       const std::vector<bool>& awaited) const {
  std::vector<Use> after = uses;
  std::vector<Indexes> chosen(waiter.copies);
  auto is_free = [&](size_t index) {
    return !awaited[index] && std::ranges::all_of(overlaps_[index], [&](size_t other) {
      return after[other].owners == 0 && (waiter.shared || after[other].sharers == 0);
    });
  };
  for (Indexes& picks : chosen) {
    Indexes candidates = waiter.candidates;
    std::ranges::stable_sort(candidates, {}, [&](size_t index) { return after[index].sharers; });
    for (const size_t index : candidates) {
      if (picks.size() == waiter.count || !is_free(index) || std::ranges::count(picks, index) > 0)
        continue;
      picks.push_back(index);
      ++(waiter.shared ? after[index].sharers : after[index].owners);
    }
    if (picks.size() < waiter.count) return false;
  }
  uses = std::move(after);
  waiter.chosen = std::move(chosen);
  return true;
}

void Allocator::grant_in_order() {
  std::vector<bool> awaited(gpus_.size());
  for (auto at = queue_.begin(); at != queue_.end();) {
    Waiter& waiter = **at;
    if (choose(waiter, uses_, awaited)) {
      for (const Indexes& chosen : waiter.chosen)
        count(sandboxes_uses_, chosen, waiter.shared, waiter.holder == Holder::sandbox ? 1 : 0);
      waiter.granted.set();
      at = queue_.erase(at);
      continue;
    }
    ++at;
    std::vector<Use> once_calls_end = sandboxes_uses_;
    if (Waiter trial = waiter; !choose(trial, once_calls_end, std::vector<bool>(gpus_.size())))
      continue;
    for (const size_t index : waiter.candidates) {
      for (const size_t other : overlaps_[index]) awaited[other] = true;
    }
    if (std::ranges::count(awaited, false) == 0) return;
  }
}

Lease Allocator::lease_of(const Indexes& chosen, bool shared, Holder holder) {
  auto grant = std::make_unique<Grant>();
  for (const size_t index : chosen) {
    grant->names.push_back(gpus_[index].names.at(0));
    grant->access.add(gpus_[index].access);
  }
  return {grant.release(), [this, chosen, shared, holder](const Grant* ended) {
            delete ended;
            const std::lock_guard lock(mutex_);
            count(uses_, chosen, shared, -1);
            if (holder == Holder::sandbox) count(sandboxes_uses_, chosen, shared, -1);
            grant_in_order();
          }};
}

Task<Result<std::vector<Lease>>> Allocator::acquire(const GpuRequest& request, size_t copies,
                                                    Holder holder, Deadline deadline,
                                                    const std::function<bool()>& is_wanted) {
  DSEC_CO_ASSIGN(Waiter resolved, resolve(request, copies));
  resolved.holder = holder;
  const auto waiter = std::make_shared<Waiter>(std::move(resolved));
  std::unique_lock lock(mutex_);
  queue_.push_back(waiter);
  grant_in_order();
  lock.unlock();

  while (!waiter->granted.is_set() && Clock::now() < deadline && is_wanted())
    co_await waiter->granted.wait(std::min(deadline, after_seconds(check_seconds)));

  lock.lock();
  if (!waiter->granted.is_set()) {
    queue_.remove(waiter);
    grant_in_order();
    co_return overloaded("until the timeout, others had the GPUs");
  }
  lock.unlock();
  std::vector<Lease> leases;
  leases.reserve(copies);
  for (const Indexes& chosen : waiter->chosen)
    leases.push_back(lease_of(chosen, waiter->shared, holder));
  co_return leases;
}

Lease Allocator::take_over(const std::vector<std::string>& names, bool shared) {
  Indexes chosen;
  const std::lock_guard lock(mutex_);
  for (const std::string& name : names) {
    if (const std::optional<size_t> index = index_of(name)) chosen.push_back(*index);
  }
  count(uses_, chosen, shared, 1);
  count(sandboxes_uses_, chosen, shared, 1);
  return lease_of(chosen, shared, Holder::sandbox);
}

}  // namespace dsec::gpu
