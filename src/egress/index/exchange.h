#pragma once

#include "egress/index/fetcher.h"

namespace dsec::egress {

// The HTTP server's side of a sandbox's connection, for GET and HEAD. Blocking. After an error the
// connection is of no more use.
class Exchange {
 public:
  explicit Exchange(Connection& connection) : connection_(connection) {}

  // The next request's path, still encoded and without its query. Nothing once the client is done.
  Result<std::optional<std::string>> next_request();

  Result<> reply(int status, std::string_view type, std::string_view body);
  Result<> reply_text(int status, std::string_view text);
  // Passes upstream's answer on. If that fails before it begins, `has_replied` is false.
  Result<> forward(Fetcher& fetcher, Fetcher::Order order);
  bool has_replied() const { return has_replied_; }

 private:
  Result<> send_head(int status, std::string_view type, std::optional<uint64_t> size);
  Result<> send(std::string_view bytes);

  Connection& connection_;
  std::string unread_;
  bool wants_body_ = true;
  bool is_last_ = false;
  bool has_replied_ = false;
};

}  // namespace dsec::egress
