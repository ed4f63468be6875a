#pragma once

#include <memory>

#include "async/task.h"
#include "base/units.h"

namespace dsec {

// Something that happens once. Any thread may set it and any task may wait. Copies share it.
class Event {
 public:
  Event();

  void set() const;
  bool is_set() const;

  // False if the deadline came first.
  Task<bool> wait(Deadline deadline = never) const;

 private:
  struct State;
  static Task<bool> wait_on(std::shared_ptr<State> state, Deadline deadline);

  std::shared_ptr<State> state_;
};

Task<> sleep_until(Deadline deadline);

}  // namespace dsec
