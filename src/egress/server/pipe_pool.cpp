#include "egress/server/pipe_pool.h"

#include <fcntl.h>

#include "base/descriptors.h"

namespace dsec::egress {

PipePool::Pipe PipePool::take(std::atomic<size_t>& held) {
  const std::lock_guard lock(mutex_);
  if (held >= most_for_one) return nullptr;
  if (!idle_.empty()) {
    Pipe pipe = std::move(idle_.back());
    idle_.pop_back();
    ++held;
    return pipe;
  }
  if (count_ >= most_pipes) return nullptr;
  Result<std::pair<Fd, Fd>> made = make_pipe(O_NONBLOCK);
  // One that cannot grow is slower than copying.
  if (!made || fcntl(made->first.get(), F_SETPIPE_SZ, pipe_bytes) < 0) return nullptr;
  ++count_;
  ++held;
  return std::make_unique<std::pair<Fd, Fd>>(std::move(*made));
}

void PipePool::give_back(Pipe pipe, bool is_empty, std::atomic<size_t>& held) {
  const std::lock_guard lock(mutex_);
  --held;
  if (is_empty) {
    idle_.push_back(std::move(pipe));
  } else {
    --count_;
  }
}

}  // namespace dsec::egress
