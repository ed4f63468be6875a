#include "async/loops.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>

namespace dsec {

struct Loops::Loop {
  boost::asio::io_context context{1};
  // Asio opens a loop's descriptors for its first timer or socket, when there may be none left.
  boost::asio::steady_timer first_timer{context};
  std::thread thread{[this] {
    const auto keep_running = boost::asio::make_work_guard(context);
    context.run();
  }};
};

Loops::Loops(size_t count) {
  while (loops_.size() < count) loops_.push_back(std::make_unique<Loop>());
}

Loops::~Loops() { stop(); }

Executor Loops::next() { return loops_[turn_++ % loops_.size()]->context.get_executor(); }

void Loops::stop() {
  for (const auto& loop : loops_) loop->context.stop();
  for (const auto& loop : loops_) {
    if (loop->thread.joinable()) loop->thread.join();
  }
}

}  // namespace dsec
