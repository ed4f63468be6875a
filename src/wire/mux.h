#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "base/fd.h"
#include "base/result.h"
#include "base/units.h"

namespace dsec::wire {

// Who takes a connection in a microVM. The numbers are part of the protocol.
enum class Service : uint8_t { guest = 1, init = 2 };

// Carries many connections over the one byte stream between a node and a microVM. The node opens
// them all. Each has a window, so none holds up another, and a peer cannot make it hold more.
class Mux {
 public:
  static constexpr size_t window = 256 * KiB;
  static constexpr size_t longest_payload = 32 * KiB;

  // The node's end.
  Mux() = default;
  // The machine's. `connect` gives a non-blocking socket.
  using Connect = std::function<Result<Fd>(Service)>;
  Mux(Fd link, Connect connect);

  // Waits until something can move or `wake`, which may be -1, is readable, and moves it. Fails
  // with ECONNRESET if the link is closed, and EPROTO if the peer breaks the rules.
  Result<> turn(int wake);

  // The rest is for the node's end.

  // `socket` is non-blocking. It waits for as long as there is no link.
  void open(Service service, Fd socket);

  // Has the machine drop its connections, which were another server's or its parent's.
  // `may_be_torn` says that it may be in the middle of a frame.
  void greet(Fd link, bool may_be_torn);

  // Once it `is_hushed` no byte is on its way in either direction, and the link can be replaced.
  void hush();
  bool is_hushed() const { return is_held_ && hushes_unanswered_ == 0; }
  // On the same link, unless another is given.
  void carry_on(Fd link = {});
  void drop_link();

 private:
  enum class Kind : uint8_t { open = 1, data, credit, shut, close, hello, hush, hushed, carry_on };

  struct Connection {
    Fd socket;
    Service service = Service::guest;
    bool is_announced = true;
    std::string inbox;       // for the socket
    size_t credit = window;  // what the peer has room for
    size_t uncredited = 0;   // what has left the inbox since the peer was last told
    bool is_drained = false;
    bool has_hung_up = false;
    bool peer_has_shut = false;
    bool peer_has_closed = false;
  };

  void send(Kind kind, uint32_t number = 0, std::string_view payload = {});
  Result<> write_link();
  Result<> read_link();
  bool find_greeting();
  Result<> take_frame(Kind kind, uint32_t number, std::string_view payload);
  Result<> take_for(Connection& connection, Kind kind, std::string_view payload);
  void accept(uint32_t number, std::string_view service);
  bool may_read(const Connection& connection) const;
  void deliver(uint32_t number, Connection& connection);
  void collect(uint32_t number, Connection& connection);
  void tend_connections();

  Connect connect_;
  Fd link_;
  std::string in_;
  std::string out_;
  std::string awaited_greeting_;
  std::map<uint32_t, Connection> connections_;
  uint32_t last_number_ = 0;
  bool is_held_ = true;
  int hushes_unanswered_ = 0;
};

}  // namespace dsec::wire
