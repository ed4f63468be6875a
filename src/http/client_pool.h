#pragma once

#include <functional>
#include <memory>

#include "http/address.h"
#include "http/client.h"

namespace dsec::http {

// Connections to one server, kept between calls. For any loop that has a thread of its own.
class ClientPool {
 public:
  // Letting go of it keeps its connection, if the reply was read to its end.
  using Call = std::unique_ptr<ClientCall, std::function<void(ClientCall*)>>;

  // Over TLS, the server's certificate must have `server_name`.
  ClientPool(Address address, std::shared_ptr<const Tls> tls, std::string server_name);
  ClientPool(const ClientPool&) = delete;
  ClientPool& operator=(const ClientPool&) = delete;
  ~ClientPool() { close(); }

  Task<Result<Call>> open(Request request);

  // Fails the calls under way, which TCP would take minutes to give up. From any thread.
  void sever();

  // Keeps no connection from now on. Call it before the loops are destroyed.
  void close();

 private:
  struct State;
  class SeverableSocket;

  Address address_;
  std::shared_ptr<const Tls> tls_;
  std::string server_name_;
  std::shared_ptr<State> state_;
};

}  // namespace dsec::http
