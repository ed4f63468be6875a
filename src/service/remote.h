#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "http/client.h"
#include "http/target.h"
#include "http/websocket.h"
#include "json/json.h"
#include "service/client.h"

namespace dsec {

// Requests to the native API. Targets start below /v1, and a reply that is not a success becomes
// its error.
class Remote {
 public:
  explicit Remote(Endpoint endpoint);

  // The one that answered last.
  const std::string& url() const { return urls_[in_use_]; }

  bool is_for_a_door() const { return endpoint_.dial != nullptr; }

  // Gives the call, to read the reply's body from.
  Task<Result<std::unique_ptr<http::ClientCall>>> open(std::string method, http::Target target,
                                                       std::string body = {}) const;
  Task<Result<std::unique_ptr<http::ClientCall>>> open(std::string method, http::Target target,
                                                       ByteSource& body) const;

  template <class Reply>
  Task<Result<Reply>> fetch(std::string method, http::Target target, std::string body = {}) const {
    DSEC_CO_ASSIGN(const auto call,
                   co_await open(std::move(method), std::move(target), std::move(body)));
    DSEC_CO_ASSIGN(const std::string text, co_await call->read_body(max_reply_bytes));
    co_return parse_reply<Reply>(text);
  }

  template <class Item>
  Task<Result<std::vector<Item>>> fetch_items(std::string method, http::Target target,
                                              std::string body = {}) const {
    DSEC_CO_ASSIGN(
        Listing<Item> listing,
        co_await fetch<Listing<Item>>(std::move(method), std::move(target), std::move(body)));
    co_return std::move(listing.items);
  }

  // For a call with nothing to return.
  Task<Result<>> perform(std::string method, http::Target target, std::string body = {}) const;

  Task<Result<>> put(http::Target target, ByteSource& body) const;
  Task<Result<std::unique_ptr<http::WebSocket>>> open_websocket(http::Target target) const;

  // A newer server's replies may have more fields.
  template <class Reply>
  static Result<Reply> parse_reply(std::string_view text) {
    Result<Reply> reply = json::parse<Reply>(text, json::Unknown::ignore);
    if (!reply) return platform_fault("the server's reply is malformed: " + reply.error().message);
    return reply;
  }

  // Two streams at the output limit, with every byte escaped, fit in this.
  static constexpr size_t max_reply_bytes = 1 * GiB;

 private:
  Task<Result<std::unique_ptr<http::ClientCall>>> connect(std::string method,
                                                          http::Target target) const;

  Endpoint endpoint_;
  std::vector<std::string> urls_;
  mutable std::atomic<size_t> in_use_ = 0;
  Result<std::shared_ptr<const http::Tls>> tls_;
};

std::unique_ptr<Sandboxes> remote_sandboxes(const Remote& remote);
std::unique_ptr<Rollouts> remote_rollouts(const Remote& remote);
std::unique_ptr<Desktops> remote_desktops(const Remote& remote);
std::unique_ptr<Access> remote_access(const Remote& remote);
std::unique_ptr<Images> remote_images(const Remote& remote);
Task<Result<ImageInfo>> remote_build(const Remote& remote, const BuildRequest& request,
                                     ByteSource& context,
                                     const Client::OnBuildProgress& on_progress);

}  // namespace dsec
