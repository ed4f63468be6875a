#pragma once

// Asio 1.81 uses std::exchange without including this.
#include <utility>

#include <boost/asio/awaitable.hpp>

#include "base/result.h"

namespace dsec {

// A coroutine that stays on the event loop where it started. Await it at once: it may hold
// references to its arguments.
//
// g++ 12 destroys members twice when a braced temporary sits inside `co_await f(Spec{...})`, and
// does the same to the captures of a lambda written there. Name the value first.
template <class T = void>
using Task = boost::asio::awaitable<T>;

using Executor = boost::asio::any_io_executor;

// Starts `task` on `executor` and lets it run on. It must own all that it uses.
void detach(const Executor& executor, Task<> task);

// Runs `task` to its end on a loop of its own, in this thread.
void run_to_end(Task<> task);

template <class T>
T block_on(Task<T> task) {
  std::optional<T> value;
  auto keep = [&]() -> Task<> { value.emplace(co_await std::move(task)); };
  run_to_end(keep());
  return std::move(value).value();
}

}  // namespace dsec
