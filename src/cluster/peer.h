#pragma once

#include <atomic>

#include "cluster/replica.h"
#include "http/client_pool.h"
#include "json/json.h"

namespace dsec::cluster {

// A request to a node.
struct Question {
  std::string method;
  std::string target;
  std::string_view authorization;
  std::string_view body;
  std::string_view request_id;
};

// A call under `node_root`. `body` must outlast it.
Question node_question(std::string_view name, std::string_view authorization, std::string_view body,
                       std::string_view request_id = {});

// An API server's way to one node. When the node cannot be asked or does not answer, the error is
// an `http::outage`. For any event loop.
class Peer {
 public:
  Peer(std::string id, const NodeRecord& record, http::Address address,
       std::shared_ptr<const http::Tls> tls, const Replica& replica);

  const std::string& id() const { return id_; }
  bool is_burst() const { return is_burst_; }

  // While it is cut off, only a probe gets through, and the calls under way have failed.
  void set_cut_off(bool is_cut_off);
  void close() {
    pool_.close();
    probe_pool_.close();
  }

  Task<Result<http::ClientPool::Call>> open(http::Request request, bool is_probe = false);
  Failure lost(const Error& error) const;

  // The body of a success, or else the node's error.
  Task<Result<std::string>> ask(const Question& question, bool is_probe = false);

  template <class Reply>
  Task<Result<Reply>> fetch(const Question& question, bool is_probe = false) {
    DSEC_CO_ASSIGN(const std::string text, co_await ask(question, is_probe));
    co_return parse<Reply>(text);
  }

  template <class Reply>
  static Result<Reply> parse(std::string_view text) {
    Result<Reply> reply = json::parse<Reply>(text, json::Unknown::ignore);
    if (!reply) return platform_fault("a node's reply is malformed: " + reply.error().message);
    return reply;
  }

 private:
  std::string id_;
  std::string title_;
  bool is_burst_;
  const Replica& replica_;
  http::ClientPool pool_;
  http::ClientPool probe_pool_;  // apart, so that no flood of calls makes the node seem silent
  std::atomic<bool> is_cut_off_ = false;
};

using PeerPtr = std::shared_ptr<Peer>;

}  // namespace dsec::cluster
