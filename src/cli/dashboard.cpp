#include "cli/dashboard.h"

#include "base/text.h"
#include "cli/output.h"
#include "service/monitor.h"
#include "service/remote.h"

namespace dsec::cli {

Result<int> run_dashboard(const DashboardOptions& options) {
  DSEC_ASSIGN(const Endpoint endpoint, find_endpoint());
  const Remote remote(endpoint);
  DSEC_ASSIGN(const DashboardUrls found,
              block_on(remote.fetch<DashboardUrls>("GET", {.segments = {"dashboard"}})));
  if (found.urls.empty())
    return invalid_request("this server has no dashboard; see [dashboard] in its settings");
  // A browser sends a fragment to nobody. Tokens and projects' names need no escaping there.
  const std::string fragment = options.without_token ? "" : "#token=" + endpoint.token;
  DSEC_TRY(print_line(concat(found.urls.front(), "/", fragment)));
  return 0;
}

}  // namespace dsec::cli
