#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "async/task.h"
#include "base/units.h"

namespace dsec::http {

class ClientCall;
class Exchange;

// A server takes the protocol "dsec" if it is among those offered. It means nothing more.
inline constexpr std::string_view protocols_header = "Sec-WebSocket-Protocol";

// One `receive` and one `send` may be under way at a time. Neither has a deadline: a peer may be
// as slow as it likes while it lives.
class WebSocket {
 public:
  static constexpr size_t max_message_bytes = 16 * MiB;

  enum class Kind : uint8_t { binary, text };

  struct Message {
    Kind kind = Kind::binary;
    std::string data;
  };

  // Refuses a request that is not a handshake, before the handler does work for it.
  static Result<> check_handshake(const Exchange& exchange);

  // The result must not outlive `exchange`.
  static Task<Result<std::unique_ptr<WebSocket>>> accept(Exchange& exchange);

  // Fails with the server's own error if it refuses.
  static Task<Result<std::unique_ptr<WebSocket>>> open(std::unique_ptr<ClientCall> call);

  virtual ~WebSocket() = default;

  // Any end of the connection, orderly or not, is a platform fault.
  virtual Task<Result<Message>> receive() = 0;
  virtual Task<Result<>> send(Kind kind, std::string_view data) = 0;

  // Returns once the connection has ended. While no `receive` is waiting to notice that, it pings.
  virtual Task<> wait_until_ended() = 0;

  // The closing handshake, which lets the peer read all that was sent.
  virtual Task<> close() = 0;

  // Drops the connection, and fails what is under way.
  virtual void abort() = 0;
};

}  // namespace dsec::http
