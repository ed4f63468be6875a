#include "guest/poller.h"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace dsec::guest {

namespace {

using Seconds = std::chrono::duration<double>;

// A stopped clock's conditions are polled ever more rarely, as thousands of guests may be paused.
constexpr double shortest_poll_ms = 50;
constexpr double longest_poll_ms = 30'000;

}  // namespace

int Poller::timeout_ms() const {
  if (stopped_at_) {
    return static_cast<int>(
        std::clamp(1000 * seconds_since(*stopped_at_), shortest_poll_ms, longest_poll_ms));
  }
  if (timers_.empty()) return -1;
  const auto wait = timers_.begin()->first.first - now();
  const auto wait_ms = std::chrono::ceil<std::chrono::milliseconds>(wait).count();
  return static_cast<int>(std::clamp<int64_t>(wait_ms, 0, 3'600'000));
}

void Poller::turn() {
  std::array<epoll_event, 32> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms());
  for (int index = 0; index < count; ++index) {
    const auto found = handlers_.find(events[index].data.u64);
    if (found == handlers_.end()) continue;
    const std::shared_ptr<Handler> handler = found->second;
    (*handler)();
  }
  restart_clock_if_free();
  const Deadline due = now();
  while (!timers_.empty() && timers_.begin()->first.first <= due) {
    timers_.extract(timers_.begin()).mapped()();
  }
}

double Poller::seconds_lost() const {
  return Seconds(lost_).count() + (stopped_at_ ? seconds_since(*stopped_at_) : 0);
}

double Poller::seconds_after(Clock::time_point start) const {
  return Seconds(now() - start).count();
}

void Poller::stop_clock_while(std::function<bool()> holds) {
  clock_holders_.push_back(std::move(holds));
  if (!stopped_at_) stopped_at_ = Clock::now();
}

void Poller::restart_clock_if_free() {
  if (!stopped_at_) return;
  std::erase_if(clock_holders_, [](const auto& holds) { return !holds(); });
  if (!clock_holders_.empty()) return;
  lost_ += Clock::now() - *stopped_at_;
  stopped_at_.reset();
}

void Watch::open(Fd fd, Poller::Handler handler) {
  close();
  fd_ = std::move(fd);
  id_ = ++poller_.watches_opened_;
  poller_.handlers_[id_] = std::make_shared<Poller::Handler>(std::move(handler));
}

void Watch::wait_for(uint32_t events) {
  if (!is_open() || events == events_) return;
  int operation = EPOLL_CTL_MOD;
  if (events_ == 0) operation = EPOLL_CTL_ADD;
  if (events == 0) operation = EPOLL_CTL_DEL;
  epoll_event event = {.events = events, .data = {.u64 = id_}};
  // Only a host out of memory refuses. A lost sandbox is reported; a lost event would hang a call.
  if (epoll_ctl(poller_.epoll_.get(), operation, fd(), &event) != 0) std::abort();
  events_ = events;
}

Fd Watch::release() {
  if (!is_open()) return {};
  // Closing would not do it while a child that was just forked shares the descriptor.
  wait_for(0);
  Fd fd = std::move(fd_);
  poller_.handlers_.erase(id_);
  return fd;
}

void Timer::start(double seconds, Poller::Handler handler) {
  cancel();
  key_ = {poller_.now() + std::chrono::duration_cast<Clock::duration>(Seconds(seconds)),
          ++poller_.timers_started_};
  poller_.timers_.emplace(key_, std::move(handler));
}

}  // namespace dsec::guest
