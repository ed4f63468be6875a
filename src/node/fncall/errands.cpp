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
  if (open_.size() >= most_)
    return overloaded(concat("the node has ", most_, " calls already (fncall.max_calls)"));
  if (!open_.empty() && bytes_ + bytes > most_bytes_)
    return overloaded(concat("the node's calls hold ", most_bytes_ / MiB, " MiB of input already"));
  bytes_ += bytes;
  if (cancelled_early_.contains(name)) errand.is_cancelled = true;
  return Enrolment(nullptr, [this, bytes, entry = open_.emplace(name, &errand)](void* /*none*/) {
    const std::lock_guard again(mutex_);
    open_.erase(entry);
    bytes_ -= bytes;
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
