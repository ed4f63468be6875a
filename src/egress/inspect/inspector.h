#pragma once

#include <functional>
#include <string>

#include "egress/inspect/http_head.h"

namespace dsec::egress {

// Follows what a client sends, and holds back each TLS hello and HTTP request until the host that
// it names is accepted. It does no I/O. A call that returns false has denied the connection.
class Inspector {
 public:
  struct Options {
    // Gets a plain name where the host is one, and nothing for bytes that name no host.
    std::function<bool(const std::optional<std::string>& host)> accept;
    // Those that name none are expected to be accepted.
    bool is_tolerant = false;
    // For a proxy: requests are rewritten to begin with this URL, and carry `proxy_headers`.
    std::string proxy_origin;
    std::string proxy_headers;
  };

  explicit Inspector(Options options) : options_(std::move(options)) {}

  // What may go on is added to `out`.
  bool feed(std::string_view bytes, std::string& out);

  // Nothing more needs to be seen.
  bool is_done() const { return state_ == State::through; }

  // It holds the start of what may be another protocol, whose client now waits for an answer.
  bool is_undecided() const { return state_ == State::head && !held_.empty(); }
  bool give_up(std::string& out);

  // The client has asked for a WebSocket. Feed nothing until the server's answer is known.
  bool awaits_upgrade() const { return state_ == State::upgrade; }
  bool settle_upgrade(bool is_granted, std::string& out);

 private:
  enum class State : uint8_t {
    head,
    body,
    chunk_size,
    chunk,
    chunk_end,
    trailer,
    upgrade,
    through
  };
  enum class Step : uint8_t { again, wait, denied };

  bool run(std::string& out);
  Step read_hello(std::string& out);
  Step read_head(std::string& out);
  Step pass_request(const HttpHead& head, size_t size, std::string& out);
  Step read_chunk_line(std::string& out);
  Step turn_opaque();
  bool accept_authority(std::string_view authority) const;
  void pass(size_t count, std::string& out);

  Options options_;
  State state_ = State::head;
  bool is_first_ = true;
  std::string held_;
  std::string_view unread_;  // the end of `held_`, while a call runs
  size_t searched_ = 0;      // how much of a head's lines has been looked at
  uint64_t remaining_ = 0;   // of a body or chunk
};

}  // namespace dsec::egress
