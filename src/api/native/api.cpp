#include "api/native/api.h"

#include <algorithm>

#include "api/cluster/routes.h"
#include "api/native/authentication.h"
#include "api/native/routes.h"
#include "api/native/visit.h"
#include "api/sandbox_fusion/run_code.h"
#include "base/text.h"
#include "http/errors.h"

namespace dsec::api {
namespace {

// Under which requests are counted and logged.
struct Account {
  Account(const Services& services, std::string route)
      : name(std::move(route)),
        counts(services.traffic != nullptr ? &services.traffic->route(name) : nullptr) {}

  void take(Visit& visit) const {
    visit.route = name;
    visit.counts = counts;
  }

  std::string name;
  telemetry::Traffic::Route* counts;
};

struct Pattern {
  Route route;
  std::vector<std::string_view> segments;
  Account account;

  static bool is_placeholder(std::string_view segment) { return segment.starts_with('{'); }

  bool matches(const http::Target& target) const {
    return std::ranges::equal(segments, target.segments, [](auto wanted, const auto& given) {
      return is_placeholder(wanted) ? !given.empty() : wanted == given;
    });
  }

  std::vector<std::string> arguments_in(const http::Target& target) const {
    std::vector<std::string> arguments;
    for (size_t index = 0; index < segments.size(); ++index) {
      if (is_placeholder(segments[index])) arguments.push_back(target.segments[index]);
    }
    return arguments;
  }
};

Task<Result<>> refuse_on_a_node(Call& call) {
  return call.reply_done(
      invalid_request("this is a node of a cluster: call one of its API servers"));
}

class Router {
 public:
  explicit Router(const Services& services) : services_(services) {
    for (const auto routes :
         {process_routes, fncall_routes, sandbox_routes, snapshot_routes, guard_routes,
          history_routes, job_routes, file_routes, port_routes, desktop_routes, image_routes,
          import_routes, load_routes, build_routes, access_routes, node_routes, service_routes,
          monitoring_routes}) {
      for (Route& route : routes()) {
        if (services.front != nullptr) route.serve = cluster_handler_of(route);
        if (services.access == nullptr && is_for_access(route)) route.serve = refuse_on_a_node;
        patterns_.push_back({route,
                             split(route.path.substr(1), '/'),
                             {services, concat(route.method, " ", route.path)}});
      }
    }
  }

  Task<> operator()(http::Exchange& exchange) const {
    Visit visit;
    const Result<> served = co_await serve(exchange, visit);
    co_await visit.finish(services_, exchange, served);
  }

 private:
  Task<Result<>> serve(http::Exchange& exchange, Visit& visit) const {
    const http::Request& request = exchange.request();
    if (request.target.starts_with(proxy_root)) {
      proxied_.take(visit);
      co_return co_await proxy_to_port(services_, exchange);
    }
    exchange.identify();
    unrouted_.take(visit);
    DSEC_CO_ASSIGN(http::Target target, http::parse_target(request.target));
    const CredentialCheck bearer = [&] { return check_bearer(services_, request); };
    if (sandbox_fusion::is_run_code(target)) {
      run_code_.take(visit);
      const std::optional<std::string> secret = sandbox_fusion::secret_in(target);
      const CredentialCheck check = [&] {
        return secret ? services_.authenticator.check_run_code(*secret) : bearer();
      };
      DSEC_CO_ASSIGN(const Caller caller, co_await identify(services_, check));
      DSEC_CO_TRY(caller.check(Right::run, "/run_code"));
      co_await sandbox_fusion::serve_run_code(services_, exchange, caller);
      co_return Result<>();
    }
    const auto found = std::ranges::find_if(patterns_, [&](const Pattern& pattern) {
      return pattern.route.method == request.method && pattern.matches(target);
    });
    if (found != patterns_.end()) found->account.take(visit);
    Caller caller;
    if (found == patterns_.end() || found->route.needs_token) {
      DSEC_CO_ASSIGN(caller, co_await identify(services_, bearer));
    }
    if (found == patterns_.end()) co_return co_await refuse_unrouted(exchange, target);
    Call& call = visit.call.emplace(Call{.services = services_,
                                         .exchange = exchange,
                                         .caller = std::move(caller),
                                         .arguments = found->arguments_in(target),
                                         .query = Query(std::move(target.query))});
    if (found->route.needs_token) DSEC_CO_TRY(check_may_use(call.caller, found->route));
    DSEC_CO_TRY(call.query.check_known(found->route.parameters));
    co_return co_await found->route.serve(call);
  }

  Task<Result<>> refuse_unrouted(http::Exchange& exchange, const http::Target& target) const {
    const http::Request& request = exchange.request();
    std::vector<std::string> methods;
    for (const Pattern& pattern : patterns_) {
      if (pattern.matches(target)) methods.emplace_back(pattern.route.method);
    }
    if (methods.empty()) co_return not_found("no route has the path " + quote(request.target));
    const std::string allowed = join(methods, ", ");
    http::Response response = http::error_response(
        invalid_request(concat("this path takes ", allowed, ", not ", quote(request.method)))
            .error());
    response.status = 405;
    response.headers.push_back({"Allow", allowed});
    co_await exchange.reply(response);
    co_return Result<>();
  }

  Services services_;
  std::vector<Pattern> patterns_;
  Account proxied_{services_, "proxy"};
  Account run_code_{services_, "POST /run_code"};
  Account unrouted_{services_, "other"};
};

}  // namespace

http::Handler native_handler(const Services& services) { return Router(services); }

}  // namespace dsec::api
