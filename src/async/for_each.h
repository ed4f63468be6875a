#pragma once

#include <functional>

#include "async/task.h"

namespace dsec {

// Awaits `step(0)` to `step(count - 1)` on the caller's loop, at most `at_once` at a time.
Task<> for_each_index(size_t count, size_t at_once, const std::function<Task<>(size_t)>& step);

}  // namespace dsec
