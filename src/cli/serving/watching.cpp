#include "cli/serving/watching.h"

#include <algorithm>

#include "api/dashboard/door.h"
#include "base/log.h"
#include "base/text.h"

namespace dsec::cli {
namespace {

// Nobody asked for this port, so it must neither fail the start nor take another server's.
Result<std::unique_ptr<http::Server>> bind_default_dashboard(Loops& loops, const Config& config) {
  auto is_usual = [](const std::string& address) { return address.ends_with(":7480"); };
  if (std::ranges::any_of(config.listen, is_usual)) {
    if (auto usual = http::Server::bind(loops, {"127.0.0.1:7479"})) return usual;
  }
  auto any = http::Server::bind(loops, {"127.0.0.1:0"});
  if (any) return any;
  log_warning("there is no dashboard: " + any.error().message);
  return nullptr;
}

}  // namespace

Result<WatchListeners> WatchListeners::bind(Loops& loops, const Config& config, bool is_node,
                                            const std::shared_ptr<const http::Tls>& tls) {
  WatchListeners bound;
  if (!config.metrics_listen.empty()) {
    DSEC_ASSIGN(bound.metrics_, http::Server::bind(loops, config.metrics_listen));
  }
  const std::vector<std::string>& addresses = config.dashboard.listen;
  if (config.dashboard.enabled && !is_node) {
    DSEC_ASSIGN(bound.dashboard_, addresses.empty()
                                      ? bind_default_dashboard(loops, config)
                                      : http::Server::bind(loops, addresses, {}, tls));
  }
  return bound;
}

std::vector<std::string> WatchListeners::dashboard_urls() const {
  return dashboard_ ? dashboard_->urls() : std::vector<std::string>();
}

std::vector<std::string> WatchListeners::urls() const {
  std::vector<std::string> all = dashboard_urls();
  if (metrics_) std::ranges::copy(metrics_->urls(), std::back_inserter(all));
  return all;
}

void WatchListeners::start(const api::Services& services) {
  if (dashboard_) {
    dashboard_->start(api::dashboard::door_handler(services));
    log_info(concat("the dashboard is at ", join(dashboard_->urls(), ", "),
                    "; `dsec dashboard` gives a link that signs in"));
  }
  if (metrics_) {
    metrics_->start(api::open_metrics_handler(services));
    log_info(concat("metrics are at ", join(metrics_->urls(), "/metrics, "), "/metrics"));
  }
}

void WatchListeners::stop() {
  for (http::Server* server : {dashboard_.get(), metrics_.get()}) {
    if (server != nullptr) server->stop_accepting();
  }
}

}  // namespace dsec::cli
