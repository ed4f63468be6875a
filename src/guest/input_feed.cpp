#include "guest/input_feed.h"

namespace dsec::guest {

void InputFeed::open(Fd sink) {
  sink_.open(std::move(sink), [this] { flush(); });
}

void InputFeed::write(std::string bytes, bool then_close, CallPtr call) {
  pending_.push_back({std::move(bytes), then_close, std::move(call)});
  sink_.is_open() ? flush() : close();
}

void InputFeed::flush() {
  while (!pending_.empty()) {
    Pending& next = pending_.front();
    while (next.written < next.bytes.size()) {
      const ssize_t count =
          ::write(sink_.fd(), &next.bytes[next.written], next.bytes.size() - next.written);
      if (count < 0) return errno == EAGAIN ? sink_.wait_for(EPOLLOUT) : close();
      next.written += count;
    }
    const Pending done = std::move(next);
    pending_.pop_front();
    if (done.call) done.call->answer(Result<>());
    if (done.then_close) return close();
  }
  sink_.wait_for(0);
}

void InputFeed::close() {
  sink_.close();
  for (const Pending& lost : std::exchange(pending_, {})) {
    if (!lost.call) continue;
    lost.call->answer(lost.bytes.empty() ? Result<>()
                                         : invalid_request("the process's input is not open"));
  }
}

}  // namespace dsec::guest
