#include "service/remote.h"

#include "base/text.h"
#include "http/errors.h"
#include "http/tls.h"

namespace dsec {
namespace {

constexpr size_t max_error_bytes = 1 * MiB;

Task<Result<>> check_success(http::ClientCall& call, http::Response& head) {
  if (head.status / 100 == 2) co_return Result<>();
  DSEC_CO_ASSIGN(head.body, co_await call.read_body(max_error_bytes));
  co_return http::failure_from(head);
}

}  // namespace

Remote::Remote(Endpoint endpoint) : endpoint_(std::move(endpoint)) {
  for (const std::string_view url : split(endpoint_.url, ',')) urls_.emplace_back(trim(url));
  if (endpoint_.url.starts_with("unix:")) urls_ = {endpoint_.url};
  if (endpoint_.url.contains("https://"))
    tls_ = http::Tls::for_calling({.authority = endpoint_.ca_file});
}

Task<Result<std::unique_ptr<http::ClientCall>>> Remote::connect(std::string method,
                                                                http::Target target) const {
  DSEC_CO_TRY(tls_);
  const http::Request request = {
      .method = std::move(method),
      .target = "/v1" + http::format_target(target),
      .headers = {{"Authorization", "Bearer " + endpoint_.token}, {"TE", "trailers"}}};
  if (endpoint_.dial) {
    DSEC_CO_ASSIGN(std::unique_ptr<Duplex> stream, co_await endpoint_.dial());
    co_return std::make_unique<http::ClientCall>(std::move(stream), request);
  }
  Result<std::unique_ptr<http::ClientCall>> call;
  const size_t first = in_use_;
  for (size_t step = 0; step < urls_.size(); ++step) {
    const size_t index = (first + step) % urls_.size();
    call = co_await http::ClientCall::connect(urls_[index], request, tls_->get());
    if (call) in_use_ = index;
    if (call || !call.error().retryable) break;
  }
  co_return call;
}

Task<Result<std::unique_ptr<http::ClientCall>>> Remote::open(std::string method,
                                                             http::Target target,
                                                             std::string body) const {
  DSEC_CO_ASSIGN(auto call, co_await connect(std::move(method), std::move(target)));
  DSEC_CO_ASSIGN(http::Response head, co_await call->send(body));
  DSEC_CO_TRY(co_await check_success(*call, head));
  co_return call;
}

Task<Result<std::unique_ptr<http::ClientCall>>> Remote::open(std::string method,
                                                             http::Target target,
                                                             ByteSource& body) const {
  DSEC_CO_ASSIGN(auto call, co_await connect(std::move(method), std::move(target)));
  DSEC_CO_ASSIGN(http::Response head, co_await call->send(body));
  DSEC_CO_TRY(co_await check_success(*call, head));
  co_return call;
}

Task<Result<>> Remote::perform(std::string method, http::Target target, std::string body) const {
  DSEC_CO_TRY(co_await open(std::move(method), std::move(target), std::move(body)));
  co_return Result<>();
}

Task<Result<>> Remote::put(http::Target target, ByteSource& body) const {
  DSEC_CO_TRY(co_await open("PUT", std::move(target), body));
  co_return Result<>();
}

Task<Result<std::unique_ptr<http::WebSocket>>> Remote::open_websocket(http::Target target) const {
  DSEC_CO_ASSIGN(auto call, co_await connect("GET", std::move(target)));
  co_return co_await http::WebSocket::open(std::move(call));
}

}  // namespace dsec
