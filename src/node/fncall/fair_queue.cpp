#include "node/fncall/fair_queue.h"

namespace dsec::node {

std::list<FairQueue::Waiter>::iterator FairQueue::next_of(Project& project) const {
  auto best = project.waiters.end();
  if (!project.waiters.empty() && project.waiters.front().ticket.goes_first)
    return project.waiters.begin();
  const bool is_half_full = 2 * places_ >= limits_.places || 2 * memory_mb_ >= limits_.memory_mb;
  size_t fewest = is_half_full ? 1 : SIZE_MAX;
  for (auto at = project.waiters.begin(); at != project.waiters.end() && fewest > 0; ++at) {
    const auto found = project.running_by_program.find(at->ticket.program);
    const size_t running = found == project.running_by_program.end() ? 0 : found->second;
    if (running >= fewest) continue;
    best = at;
    fewest = running;
  }
  return best;
}

void FairQueue::admit_in_order() {
  while (places_ < limits_.places) {
    Project* chosen = nullptr;
    std::list<Waiter>::iterator next;
    auto rank = [](const Project& project, const Waiter& waiter) {
      return std::pair(project.running, waiter.number);
    };
    for (auto& [name, project] : projects_) {
      const auto its = next_of(project);
      if (its == project.waiters.end()) continue;
      if (chosen != nullptr && rank(*chosen, *next) < rank(project, *its)) continue;
      chosen = &project;
      next = its;
    }
    if (chosen == nullptr) return;
    // A large step holds back small ones, or it would never be served.
    const bool fits = places_ + next->ticket.places <= limits_.places &&
                      memory_mb_ + next->ticket.memory_mb <= limits_.memory_mb;
    if (!fits && places_ > 0) return;
    places_ += next->ticket.places;
    memory_mb_ += next->ticket.memory_mb;
    ++chosen->running;
    ++chosen->running_by_program[next->ticket.program];
    next->admitted.set();
    chosen->waiters.erase(next);
  }
}

Task<Result<>> FairQueue::enter(const Ticket& ticket, Deadline deadline) {
  const Event admitted;
  std::unique_lock lock(mutex_);
  std::list<Waiter>& waiters = projects_[ticket.project].waiters;
  const auto place = waiters.insert(ticket.goes_first ? waiters.begin() : waiters.end(),
                                    {ticket, admitted, ++arrivals_});
  admit_in_order();
  if (admitted.is_set()) co_return Result<>();

  lock.unlock();
  co_await admitted.wait(deadline);
  lock.lock();
  if (admitted.is_set()) co_return Result<>();
  waiters.erase(place);
  admit_in_order();
  co_return overloaded("until the timeout, the node was running other calls");
}

void FairQueue::leave(const Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  Project& project = projects_.at(ticket.project);
  places_ -= ticket.places;
  memory_mb_ -= ticket.memory_mb;
  --project.running;
  if (--project.running_by_program.at(ticket.program) == 0)
    project.running_by_program.erase(ticket.program);
  admit_in_order();
}

}  // namespace dsec::node
