#include "async/for_each.h"

#include <algorithm>
#include <boost/asio/this_coro.hpp>

#include "async/event.h"

namespace dsec {

Task<> for_each_index(size_t count, size_t at_once, const std::function<Task<>(size_t)>& step) {
  if (count == 0) co_return;
  size_t next = 0;
  size_t lanes = std::min(count, at_once);
  const Event done;
  auto lane = [&]() -> Task<> {
    while (next < count) co_await step(next++);
    if (--lanes == 0) done.set();
  };
  const Executor executor = co_await boost::asio::this_coro::executor;
  for (size_t others = lanes - 1; others > 0; --others) detach(executor, lane());
  co_await lane();
  if (!done.is_set()) co_await done.wait();
}

}  // namespace dsec
