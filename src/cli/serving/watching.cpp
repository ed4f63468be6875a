#include "cli/serving/watching.h"

#include <algorithm>

#include "api/dashboard/door.h"
#include "api/dashboard/port.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

namespace dsec::cli {
namespace {

// Nobody asked for a port, so it must neither fail the start nor take another server's. It stays
// the same from start to start: an open tab goes on sending its token there, whoever has it then.
Result<std::unique_ptr<http::Server>> bind_default_dashboard(Loops& loops,
                                                             const node::StateDir& state,
                                                             const Config& config) {
  const std::string memory = state.file("dashboard.port");
  const auto earlier = parse_number<uint16_t>(read_file(AT_FDCWD, memory).value_or(""));
  auto is_usual = [](const std::string& address) { return address.ends_with(":7480"); };
  std::vector<uint16_t> ports = {earlier.value_or(0), 0};
  if (std::ranges::any_of(config.listen, is_usual))
    ports.insert(ports.begin(), api::dashboard::usual_port);
  for (const uint16_t port : ports) {
    auto server = http::Server::bind(loops, {concat("127.0.0.1:", port)});
    if (!server) continue;
    const std::string& url = (*server)->urls().at(0);
    if (port == 0) best_effort(write_file(AT_FDCWD, memory, url.substr(url.rfind(':') + 1)));
    return server;
  }
  log_warning("there is no dashboard, since no port on loopback could be had");
  return nullptr;
}

}  // namespace

Result<WatchListeners> WatchListeners::bind(Loops& loops, const node::StateDir& state,
                                            const Config& config, bool is_node,
                                            const std::shared_ptr<const http::Tls>& tls) {
  WatchListeners bound;
  if (!config.metrics_listen.empty()) {
    DSEC_ASSIGN(bound.metrics_, http::Server::bind(loops, config.metrics_listen));
  }
  const std::vector<std::string>& addresses = config.dashboard.listen;
  if (config.dashboard.enabled && !is_node) {
    DSEC_ASSIGN(bound.dashboard_, addresses.empty()
                                      ? bind_default_dashboard(loops, state, config)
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
