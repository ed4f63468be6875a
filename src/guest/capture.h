#pragma once

#include <array>
#include <vector>

#include "guest/call.h"
#include "guest/output_buffer.h"
#include "guest/poller.h"
#include "model/command.h"

namespace dsec::guest {

// Reads a command's two output streams as they are written, keeps what the limit allows, and passes
// all of it to whoever follows. A follower that lags makes the command wait.
class Capture {
 public:
  Capture(Poller& poller, size_t limit, bool lossless);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  // `err` may be closed. `on_end` is called when no writer is left.
  void open(Fd out, Fd err, Poller::Handler on_end);

  // Takes what has been written so far. True if no writer is left.
  bool catch_up();

  // Writers that remain, such as background jobs, can go on; what they write is dropped.
  void close();

  // Sends what is held from `cursor` on, and then each chunk as it comes.
  void add_follower(const CallPtr& call, OutputCursor cursor);
  std::vector<CallPtr> take_followers();

  void describe(CommandResult& result, bool with_bytes) const;
  size_t bytes_held() const;
  void forget();

 private:
  struct Stream {
    OutputChannel channel;
    Watch source;
    OutputBuffer buffer;
    size_t delivered = 0;
  };
  struct Follower {
    CallPtr call;
    std::array<size_t, 2> offsets;
  };

  size_t read_some(Stream& stream);
  void send_new_output();
  void pace();
  bool has_ended() const;

  Poller& poller_;
  bool lossless_;
  std::array<Stream, 2> streams_;
  std::vector<Follower> followers_;
  Poller::Handler on_end_;
};

}  // namespace dsec::guest
