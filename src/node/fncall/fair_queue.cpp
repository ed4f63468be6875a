#include "node/fncall/fair_queue.h"

#include "base/text.h"

namespace dsec::node {

std::list<FairQueue::Waiter>::iterator FairQueue::next_of(Project& project) const {
  auto best = project.waiters.end();
  size_t fewest = 2 * running_ < limits_.running ? SIZE_MAX : 1;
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
  while (running_ < limits_.running && waiting_ > 0) {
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
    // A large step holds back small ones, or it would never be served.
    if (chosen == nullptr ||
        (running_ > 0 && memory_mb_ + next->ticket.memory_mb > limits_.memory_mb))
      return;
    ++running_;
    --waiting_;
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
  const auto place = waiters.insert(waiters.end(), {ticket, admitted, ++arrivals_});
  ++waiting_;
  admit_in_order();
  if (admitted.is_set()) co_return Result<>();

  const bool is_full = waiting_ > limits_.waiting;
  if (!is_full) {
    lock.unlock();
    co_await admitted.wait(deadline);
    lock.lock();
    if (admitted.is_set()) co_return Result<>();
  }
  waiters.erase(place);
  --waiting_;
  admit_in_order();
  if (!is_full) co_return overloaded("until the timeout, the node was running other calls");
  co_return overloaded(
      concat("the node's queue of ", limits_.waiting, " calls is full (fncall.max_queued)"));
}

void FairQueue::leave(const Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  Project& project = projects_.at(ticket.project);
  --running_;
  memory_mb_ -= ticket.memory_mb;
  --project.running;
  if (--project.running_by_program.at(ticket.program) == 0)
    project.running_by_program.erase(ticket.program);
  admit_in_order();
}

}  // namespace dsec::node
