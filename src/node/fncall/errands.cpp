#include "node/fncall/errands.h"

#include <algorithm>

#include "base/text.h"

namespace dsec::node {
namespace {

constexpr size_t most_early_call_cancels = 16384;

std::string name_of_errand(const Caller& caller, const std::string& id) {
  return concat(caller.project, "\n", caller.is_worker() ? caller.principal : "", "\n", id);
}

}  // namespace

Result<Errands::Enrolment> Errands::enrol(Errand& errand, const std::optional<std::string>& id,
                                          uint64_t bytes) {
  const std::string name = id ? name_of_errand(errand.caller, *id) : "";
  const std::lock_guard lock(mutex_);
  const std::string tenant = tenant_of(errand.caller.project);
  const auto known = by_tenant_.find(tenant);
  const Holding own = known == by_tenant_.end() ? Holding() : known->second;
  // One that holds under an eighth may go beyond the limits by half, so no other can shut it out.
  const bool holds_little = own.calls < most_ / 8 && own.bytes + bytes <= most_bytes_ / 8;
  if (open_.size() >= most_ + (holds_little ? most_ / 2 : 0))
    return overloaded(concat("the node has ", most_, " calls already (fncall.max_calls)"));
  if (!open_.empty() && bytes_ + bytes > most_bytes_ + (holds_little ? most_bytes_ / 2 : 0))
    return overloaded(concat("the node's calls hold ", most_bytes_ / MiB, " MiB of input already"));
  bytes_ += bytes;
  const auto holding =
      by_tenant_.insert_or_assign(tenant, Holding{own.calls + 1, own.bytes + bytes}).first;
  if (cancelled_early_.contains(name)) errand.is_cancelled = true;
  return Enrolment(nullptr,
                   [this, bytes, holding, entry = open_.emplace(name, &errand)](void* /*none*/) {
                     const std::lock_guard again(mutex_);
                     open_.erase(entry);
                     bytes_ -= bytes;
                     holding->second.bytes -= bytes;
                     if (--holding->second.calls == 0) by_tenant_.erase(holding);
                   });
}

void Errands::cancel(const Caller& caller, const std::string& id) {
  const std::string name = name_of_errand(caller, id);
  const std::lock_guard lock(mutex_);
  const auto [first, last] = open_.equal_range(name);
  for (auto at = first; at != last; ++at) at->second->is_cancelled = true;
  // The call travels on another connection, and may be overtaken.
  if (first != last || !cancelled_early_.insert(name).second) return;
  early_order_.push_back(name);
  if (early_order_.size() <= most_early_call_cancels) return;
  cancelled_early_.erase(early_order_.front());
  early_order_.pop_front();
}

bool Errands::any_has_a_deadline() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(open_,
                             [](const auto& open) { return open.second->deadline != never; });
}

}  // namespace dsec::node
