// usage: simulate-nodes ETCD_URL NODES SANDBOXES CAPACITY CREATE_MICROSECONDS [TLS_DIR]
//
// Nodes that speak the cluster's protocol on loopback and only count their sandboxes. It prints a
// line once they have joined, and serves until its standard input ends.

#include <sys/resource.h>

#include <iostream>

#include "async/event.h"
#include "base/random.h"
#include "base/text.h"
#include "cluster/member/reporter.h"
#include "cluster/records.h"
#include "http/errors.h"
#include "http/exchange.h"
#include "http/tls.h"
#include "json/json.h"
#include "meta/shared_store.h"

namespace dsec::cluster {
namespace {

constexpr const char* project = "trainer";

struct Shape {
  int64_t nodes = 0;
  int64_t sandboxes = 0;
  int64_t capacity = 0;
  double create_seconds = 0;
};

struct SimulatedNode {
  std::string id = random_hex(node_id_digits);
  int64_t sandboxes = 0;
  Reporter reporter;
};

// On one loop.
class Simulation {
 public:
  Simulation(const Shape& shape, const std::vector<std::string>& urls) : shape_(shape) {
    for (const std::string& url : urls)
      nodes_[url.substr(url.rfind('/') + 1)].sandboxes = shape.sandboxes / shape.nodes;
    const SandboxInfo typical = {.id = std::string(sandbox_random_digits + node_id_digits, '0'),
                                 .spec = {.container_image = "base"}};
    listing_ = json::dump(Listing<SandboxInfo>{{typical}});
  }

  Result<> join(meta::Store& store, std::string_view scheme) const {
    for (const auto& [authority, node] : nodes_) {
      const NodeRecord record = {.name = node.id, .url = concat(scheme, "://", authority)};
      DSEC_TRY(store.put(concat(nodes_prefix, node.id), json::dump(record)));
    }
    return {};
  }

  Task<> answer(http::Exchange& exchange) {
    Result<std::string> body = co_await serve(exchange);
    http::Response response = {.headers = {{"Content-Type", "application/json"}}};
    if (body) response.body = std::move(*body);
    if (!body) response = http::error_response(body.error());
    co_await exchange.reply(response);
  }

 private:
  Task<Result<std::string>> serve(http::Exchange& exchange) {
    const http::Request& request = exchange.request();
    SimulatedNode& node =
        nodes_.at(std::string(http::find_header(request.headers, "Host").value_or("")));
    DSEC_CO_ASSIGN(const std::string text,
                   co_await http::read_whole(exchange, exchange.stated_body_size(), MiB));
    if (request.target.ends_with("/claim")) {
      DSEC_CO_ASSIGN(const auto claim, json::parse<Claim>(text));
      co_return json::dump(Claimed{claim.placement, true});
    }
    if (request.target.ends_with("/probe")) {
      DSEC_CO_ASSIGN(const auto probe, json::parse<Probe>(text));
      Report report = node.reporter.report_on(load_of(node), probe);
      const std::string_view pass = http::find_header(request.headers, pass_header).value_or("");
      report.revision = parse_number<int64_t>(pass.substr(pass.find(' ') + 1)).value_or(0);
      co_return json::dump(report);
    }
    if (node.sandboxes >= shape_.capacity) co_return overloaded("the simulated node is full");
    ++node.sandboxes;
    co_await sleep_until(after_seconds(shape_.create_seconds));
    co_return listing_;
  }

  NodeLoad load_of(const SimulatedNode& node) const {
    return {.status = {.node = node.id, .sandboxes = node.sandboxes, .capacity = shape_.capacity},
            .backends = {"container"},
            .usages = {{project,
                        {node.sandboxes, 2 * static_cast<double>(node.sandboxes),
                         2048 * node.sandboxes}}}};
  }

  Shape shape_;
  std::map<std::string, SimulatedNode> nodes_;  // by authority
  std::string listing_;
};

Result<> simulate(const std::vector<std::string>& arguments) {
  auto number = [&](size_t index) {
    return parse_number<int64_t>(arguments.at(index)).value_or(1);
  };
  const Shape shape = {number(1), number(2), number(3), static_cast<double>(number(4)) / 1e6};
  std::shared_ptr<const http::Tls> tls;
  if (arguments.size() > 5) {
    DSEC_ASSIGN(tls,
                http::Tls::for_serving(http::Tls::Files::in(arguments[5]), api_certificate_name));
  }
  std::optional<Simulation> simulation;
  Loops loops(1);
  const std::vector<std::string> addresses(static_cast<size_t>(shape.nodes), "127.0.0.1:0");
  DSEC_ASSIGN(const auto server, http::Server::bind(loops, addresses, {}, tls));
  simulation.emplace(shape, server->urls());
  server->start([&](http::Exchange& exchange) { return simulation->answer(exchange); });
  DSEC_ASSIGN(const auto store, meta::open_etcd({{arguments.at(0)}, "dsec/"}));
  DSEC_TRY(simulation->join(*store, tls ? "https" : "http"));
  std::cout << "joined\n" << std::flush;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  return {};
}

}  // namespace
}  // namespace dsec::cluster

int main(int argc, char** argv) try {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const dsec::Result<> done = dsec::cluster::simulate({argv + 1, argv + argc});
  if (!done) std::cerr << done.error().message << '\n';
  return done ? 0 : 1;
} catch (const std::exception& exception) {
  std::cerr << exception.what() << '\n';
  return 1;
}
