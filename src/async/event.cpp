#include "async/event.h"

#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <mutex>
#include <vector>

#include "base/defer.h"

namespace dsec {

namespace asio = boost::asio;

struct Event::State {
  struct Waiter {
    Executor executor;
    std::weak_ptr<asio::steady_timer> timer;
  };

  std::mutex mutex;
  bool is_set = false;
  std::vector<const Waiter*> waiters;
};

Event::Event() : state_(std::make_shared<State>()) {}

void Event::set() const {
  // A woken task may destroy this Event before the lock is released.
  const std::shared_ptr<State> state = state_;
  const std::lock_guard lock(state->mutex);
  if (std::exchange(state->is_set, true)) return;
  // Each timer is touched only on its own loop.
  for (const State::Waiter* waiter : state->waiters) {
    asio::post(waiter->executor, [weak = waiter->timer] {
      if (const auto timer = weak.lock()) timer->cancel();
    });
  }
}

bool Event::is_set() const {
  const std::lock_guard lock(state_->mutex);
  return state_->is_set;
}

Task<bool> Event::wait(Deadline deadline) const { return wait_on(state_, deadline); }

Task<bool> Event::wait_on(std::shared_ptr<State> state, Deadline deadline) {
  const Executor executor = co_await asio::this_coro::executor;
  const auto timer = std::make_shared<asio::steady_timer>(executor, deadline);
  const State::Waiter waiter = {executor, timer};
  {
    const std::lock_guard lock(state->mutex);
    if (state->is_set) co_return true;
    state->waiters.push_back(&waiter);
  }
  const Defer leave([&] {
    const std::lock_guard lock(state->mutex);
    std::erase(state->waiters, &waiter);
  });
  boost::system::error_code cancelled;
  co_await timer->async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
  const std::lock_guard lock(state->mutex);
  co_return state->is_set;
}

Task<> sleep_until(Deadline deadline) {
  const Event nothing;
  co_await nothing.wait(deadline);
}

}  // namespace dsec
