#pragma once

#include <deque>
#include <string>

#include "guest/call.h"
#include "guest/poller.h"

namespace dsec::guest {

// Writes to a process's standard input as fast as the process takes it.
class InputFeed {
 public:
  explicit InputFeed(Poller& poller) : sink_(poller) {}

  void open(Fd sink);

  // `call`, if any, is answered once the bytes have been taken.
  void write(std::string bytes, bool then_close, CallPtr call);

  // Fails what is still waiting.
  void close();

 private:
  struct Pending {
    std::string bytes;
    bool then_close;
    CallPtr call;
    size_t written = 0;
  };

  void flush();

  Watch sink_;
  std::deque<Pending> pending_;
};

}  // namespace dsec::guest
