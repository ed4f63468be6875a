#include "cli/syntax/dashboard_commands.h"

#include "cli/dashboard.h"

namespace dsec::cli {

void add_dashboard_command(const Syntax& dsec) {
  const auto [dashboard, options] =
      dsec.command("dashboard", "Print a link that signs in to the dashboard", run_dashboard);
  dashboard.flag("--no-token", &options.without_token, "Print only its address");
  dashboard.examples({"dsec dashboard"});
}

}  // namespace dsec::cli
