#include "api/doors/native_api.h"

#include <boost/asio/this_coro.hpp>

#include "async/pipe.h"
#include "http/exchange.h"

namespace dsec::api {
namespace {

using HandlerPtr = std::shared_ptr<const http::Handler>;

Task<> serve_one_door(std::unique_ptr<Duplex> stream, HandlerPtr handler) {
  const http::Timeouts timeouts;
  http::Beneath none;
  co_await http::Exchange::serve(std::move(stream), *handler, timeouts, std::move(none));
}

// Both ends are on the caller's loop, so no other thread is woken.
Task<Result<std::unique_ptr<Duplex>>> dial_own(HandlerPtr handler) {
  const Executor executor = co_await boost::asio::this_coro::executor;
  auto ends = make_memory_pipe();
  detach(executor, serve_one_door(std::move(ends.second), std::move(handler)));
  co_return std::move(ends.first);
}

}  // namespace

NativeApi::NativeApi(const Services& services)
    : services_(services),
      handler_(std::make_shared<const http::Handler>(native_handler(services))) {}

Client NativeApi::client_for(std::string token) const {
  return Client(
      {.token = std::move(token), .dial = [handler = handler_] { return dial_own(handler); }});
}

}  // namespace dsec::api
