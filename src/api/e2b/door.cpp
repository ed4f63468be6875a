#include "api/e2b/door.h"

#include <algorithm>

#include "api/e2b/builds.h"
#include "api/e2b/credentials.h"
#include "api/e2b/errors.h"
#include "api/e2b/finder.h"
#include "api/e2b/port_hosts.h"
#include "api/e2b/rpc.h"
#include "api/e2b/uploads.h"
#include "base/log.h"
#include "base/text.h"
#include "http/errors.h"

namespace dsec::api::e2b {
namespace {

class RouteTable {
 public:
  RouteTable(std::initializer_list<std::vector<DoorRoute> (*)()> parts) {
    for (const auto part : parts) {
      for (const DoorRoute& route : part())
        entries_.push_back({route, split(route.path.substr(1), '/')});
    }
  }

  // Fills the call's arguments in.
  const DoorRoute* find(const http::Target& target, DoorCall& call) const {
    auto fits = [](std::string_view wanted, const std::string& given) {
      return wanted.starts_with('{') ? !given.empty() : wanted == given;
    };
    for (const auto& [route, segments] : entries_) {
      if (route.method != call.exchange.request().method ||
          !std::ranges::equal(segments, target.segments, fits))
        continue;
      for (size_t index = 0; index < segments.size(); ++index) {
        if (segments[index].starts_with('{')) call.arguments.push_back(target.segments[index]);
      }
      return &route;
    }
    return nullptr;
  }

 private:
  std::vector<std::pair<DoorRoute, std::vector<std::string_view>>> entries_;
};

enum class Dialect : uint8_t { control, sandbox, unary, stream };

constexpr auto streaming_methods =
    std::to_array<std::string_view>({"Start", "Connect", "StreamInput", "WatchDir"});

Task<> conclude(DoorCall& call, Dialect dialect, const Result<>& served) {
  http::Exchange& exchange = call.exchange;
  if (!served && served.error().code == ErrorCode::platform_fault && !exchange.has_replied() &&
      served.error().cause == Cause::platform && !http::is_outage(served.error()))
    log_warning("a call of E2B's API failed: " + quote(served.error().message));
  if (dialect == Dialect::stream) {
    const std::string last = served ? "{}" : stream_error(served.error(), call.rpc_code);
    co_return co_await end_stream(exchange, last);
  }
  if (served || exchange.has_replied()) co_return;
  const Error& error = served.error();
  const http::Response response = dialect == Dialect::control   ? control_error(error)
                                  : dialect == Dialect::sandbox ? sandbox_error(error)
                                                                : unary_error(error, call.rpc_code);
  co_await exchange.reply(response);
}

Failure unrouted(const DoorCall& call, const http::Target& target) {
  const http::Target path = {.segments = target.segments};
  return unsupported(quote(concat(call.exchange.request().method, " ", http::format_target(path))));
}

class Entrance {
 public:
  explicit Entrance(std::shared_ptr<const Door> door) : door_(std::move(door)) {}

  Task<> operator()(http::Exchange& exchange) const {
    DoorCall call = {
        {.services = door_->native.services(), .exchange = exchange, .query = Query({})},
        *door_,
        door_->native.client_for("")};
    Dialect dialect = Dialect::sandbox;
    const Result<> served = co_await serve(call, dialect);
    co_await conclude(call, dialect, served);
  }

 private:
  Task<Result<>> serve(DoorCall& call, Dialect& dialect) const {
    DSEC_CO_ASSIGN(const std::optional<Destination> destination, destination_of(call));
    if (destination && destination->port != envd_port)
      co_return co_await serve_port(call, *destination);
    DSEC_CO_ASSIGN(const http::Target target, http::parse_target(call.exchange.request().target));
    call.query = Query(target.query);
    const std::string top = target.segments.empty() ? "" : target.segments.front();
    if (destination || top == "files") {
      if (top.contains('.')) {
        const bool streams = std::ranges::count(streaming_methods, target.segments.back()) > 0;
        dialect = Dialect::unary;
        if (streams != call.header("Content-Type").starts_with(stream_type))
          co_return invalid_request("this method takes another Content-Type");
        if (streams) dialect = Dialect::stream;
      }
      const std::string sandbox = destination ? destination->sandbox : "";
      co_return co_await serve_envd(call, target, sandbox);
    }
    dialect = Dialect::control;
    if (top == "health") co_return co_await call.reply_done(Result<>());
    if (top == uploads_root) co_return co_await receive_upload(call, target);
    co_return co_await serve_control(call, target);
  }

  Task<Result<>> serve_control(DoorCall& call, const http::Target& target) const {
    constexpr std::string_view scheme = "Bearer ";
    std::string_view key = call.header("X-API-Key");
    if (key.empty() && call.header("Authorization").starts_with(scheme))
      key = call.header("Authorization").substr(scheme.size());
    DSEC_CO_ASSIGN(call.caller, co_await check_api_key(*door_, key));
    call.client = door_->native.client_for(std::string(key));
    const DoorRoute* route = control_.find(target, call);
    if (route == nullptr) co_return unrouted(call, target);
    co_return co_await route->serve(call);
  }

  Task<Result<>> serve_envd(DoorCall& call, const http::Target& target, std::string sandbox) const {
    const std::string_view token = call.header("X-Access-Token");
    const bool is_for_files = target.segments.size() == 1 && target.segments[0] == "files";
    if (!token.empty()) {
      DSEC_CO_ASSIGN(call.caller, co_await check_signed(*door_, envd_purpose(sandbox), token));
    } else if (is_for_files && !call.parameter("signature").empty()) {
      const bool writes = call.exchange.request().method != "GET";
      DSEC_CO_ASSIGN(Admitted admitted, co_await check_signed_url(*door_, call.query, writes));
      call.caller = std::move(admitted.caller);
      sandbox = std::move(admitted.sandbox);
    } else {
      co_return unauthenticated("this call needs the sandbox's token in X-Access-Token");
    }
    call.client = door_->client_of(call.caller);
    const DoorRoute* route = envd_.find(target, call);
    if (route == nullptr) co_return unrouted(call, target);
    DSEC_CO_ASSIGN(call.box, co_await find_reachable(call.client, sandbox));
    co_return co_await route->serve(call);
  }

  std::shared_ptr<const Door> door_;
  RouteTable control_ = {creation_routes, management_routes,     listing_routes,
                         snapshot_routes, template_build_routes, template_routes};
  RouteTable envd_ = {command_routes, filesystem_routes, watcher_routes, content_routes};
};

}  // namespace

http::Handler door_handler(const Services& services, Settings settings, bool has_tls) {
  Door door = {NativeApi(services), std::move(settings), has_tls, std::make_shared<Finder>(),
               std::make_shared<Builds>()};
  return Entrance(std::make_shared<const Door>(std::move(door)));
}

}  // namespace dsec::api::e2b
