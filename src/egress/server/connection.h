#pragma once

#include <functional>

#include "base/units.h"
#include "egress/server/tenant.h"

namespace dsec::egress {

// A sandbox's connection to the gateway. One thread serves it; any may cut it.
class Connection {
 public:
  // The rules judge a flow once it has a `way`.
  Connection(TenantPtr tenant, Fd socket, Flow flow);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  Tenant& tenant() const { return *tenant_; }
  int socket() const { return socket_.get(); }
  const Flow& flow() const { return flow_; }

  // Changes the flow and judges it, as one step, so that no change of the rules is missed.
  Objection try_change(const std::function<void(Flow&)>& change);
  // The same, but an objection is recorded, and cuts the connection.
  bool learn(const std::function<void(Flow&)>& change);
  void fail(EventKind kind, std::string_view detail);

  // A reset, so that the client cannot take what it has had for the whole.
  void cut();
  bool is_cut() const { return is_cut_; }

  // These fail with ECANCELED once the connection is cut or its client has reset it.
  Result<> await_turn(Work work) const;
  Result<> wait_for(int fd, short events, Deadline deadline) const;
  Result<> send_all(int fd, std::string_view bytes, double stall_seconds) const;
  // Adds to `bytes`. The end is the error ECONNRESET.
  Result<> receive(int fd, std::string& bytes, size_t most, Deadline deadline) const;

  // Ends what is sent on `fd`, and waits until its peer has it all. A socket that was closed sooner
  // would keep the bytes in the host's memory, where no limit counts them. False if the connection
  // is cut first, or the peer takes nothing for `stall_seconds`.
  bool deliver(int fd, std::optional<double> stall_seconds) const;

 private:
  const TenantPtr tenant_;
  const Fd socket_;
  Flow flow_;  // changed under the tenant's lock
  std::atomic<bool> is_cut_ = false;
};

void reset_connection(int socket);

}  // namespace dsec::egress
