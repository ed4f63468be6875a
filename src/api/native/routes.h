#pragma once

#include <string_view>
#include <vector>

#include "api/native/call.h"

namespace dsec {
struct SummaryFilter;
}

namespace dsec::api {

struct Route {
  std::string_view method;
  std::string_view path;  // as in docs/openapi.yaml

  // Replies, or returns the error to reply with.
  using Serve = Task<Result<>> (*)(Call& call);
  Serve serve;

  std::vector<std::string_view> parameters;  // of the query; any other is refused
  bool needs_token = true;
};

std::vector<Route> service_routes();
std::vector<Route> sandbox_routes();
std::vector<Route> snapshot_routes();
std::vector<Route> guard_routes();
std::vector<Route> history_routes();
std::vector<Route> job_routes();
std::vector<Route> process_routes();
std::vector<Route> file_routes();
std::vector<Route> port_routes();
std::vector<Route> desktop_routes();
std::vector<Route> image_routes();
std::vector<Route> import_routes();
std::vector<Route> load_routes();
std::vector<Route> build_routes();
std::vector<Route> fncall_routes();
std::vector<Route> access_routes();
std::vector<Route> node_routes();
std::vector<Route> monitoring_routes();

Result<std::optional<SandboxState>> sandbox_state_in(const Query& query);
Result<SandboxFilter> sandbox_filter_in(const Query& query);
Result<SummaryFilter> summary_filter_in(const Query& query);

// Whether `Access` serves it.
bool is_for_access(const Route& route);

// Whether the caller may use the route at all. Its service checks what depends on the request.
Result<> check_may_use(const Caller& caller, const Route& route);

// Takes the WebSocket, and passes bytes between it and `far_end` until both have ended.
Task<Result<>> serve_tunnel(Call& call, Duplex& far_end);

Task<Result<>> stream_process(Call& call);
Task<Result<>> wait_for_process(Call& call);

// The proxy stands outside the table: its target is the sandbox's to read, and it takes no token.
inline constexpr std::string_view proxy_root = "/v1/proxy/";
Task<Result<>> proxy_to_port(const Services& services, http::Exchange& exchange);

}  // namespace dsec::api
