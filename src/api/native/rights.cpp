#include <algorithm>
#include <array>

#include "api/native/routes.h"
#include "base/text.h"

namespace dsec::api {
namespace {

// What any token may get. None of them reaches into a sandbox, or resumes it.
constexpr auto views = std::to_array<std::string_view>(
    {"/v1/status", "/v1/identity", "/v1/sandboxes", "/v1/sandboxes/{id}", "/v1/sandboxes/{id}/main",
     "/v1/sandboxes/{id}/events", "/v1/sandboxes/{id}/trajectory", "/v1/sandboxes/{id}/annotations",
     "/v1/jobs/{job}", "/v1/jobs/{job}/results", "/v1/images", "/v1/images/{name}", "/v1/imports",
     "/v1/imports/{batch}", "/v1/summaries", "/v1/jobs", "/v1/dashboard"});

constexpr auto for_access = std::to_array<std::string_view>(
    {"/v1/projects", "/v1/principals", "/v1/tokens", "/v1/audit-log"});
constexpr auto for_images =
    std::to_array<std::string_view>({"/v1/images", "/v1/imports", "/v1/exports", "/v1/tags",
                                     "/v1/builds", "/v1/loads", "/v1/audits", "/v1/scrubs"});
constexpr auto for_running = std::to_array<std::string_view>(
    {"/v1/sandboxes", "/v1/creates", "/v1/fncalls", "/v1/judge", "/v1/cases"});
constexpr auto for_running_but_not_workers =
    std::to_array<std::string_view>({"/v1/jobs", "/v1/run-code-path", "/v1/docker-proofs"});

bool is_under(const Route& route, std::span<const std::string_view> roots) {
  return std::ranges::any_of(roots,
                             [&](std::string_view root) { return is_within(route.path, root); });
}

}  // namespace

bool is_for_access(const Route& route) {
  return route.path == "/v1/identity" || is_under(route, for_access);
}

Result<> check_may_use(const Caller& caller, const Route& route) {
  const bool makes_image = is_under(route, for_images) || route.path.ends_with("/pack");
  // The node keeps a worker to its job's sandboxes.
  if (caller.is_worker() && route.path != "/v1/status" &&
      (makes_image || !is_under(route, for_running)))
    return permission_denied("a worker's token is only for the sandboxes of its job");
  if (route.method == "GET" && std::ranges::count(views, route.path) > 0) return {};
  // The right is needed in the project that the request names.
  if (is_under(route, for_access)) return {};

  const std::string what = concat(route.method, " ", route.path);
  const bool runs = is_under(route, for_running) || is_under(route, for_running_but_not_workers);
  if (runs) DSEC_TRY(caller.check(Right::run, what));
  if (makes_image) DSEC_TRY(caller.check(Right::images, what));
  if (route.path.contains("/endpoints/")) DSEC_TRY(caller.check(Right::network, what));
  // So a route that is added and not listed here is closed.
  return runs || makes_image ? Result<>() : caller.check_is_operator(what);
}

}  // namespace dsec::api
