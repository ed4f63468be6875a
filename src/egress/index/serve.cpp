// pypi    /simple/NAME/    /files/NAME/FILE[.metadata]
// npm     /NAME            /NAME/-/FILE
//
// A file is found through its package's listing, so no URL of the sandbox's choice goes upstream.

#include "egress/index/serve.h"

#include <algorithm>

#include "base/defer.h"
#include "base/text.h"
#include "egress/index/exchange.h"

namespace dsec::egress {
namespace {

constexpr std::string_view metadata_suffix = ".metadata";

struct Wanted {
  std::string package;  // as upstream is asked for it
  std::string file;     // empty: the listing
};

std::optional<Wanted> read_path(Registry registry, std::string_view encoded) {
  const std::string path = percent_decoded(encoded.substr(1));
  if (registry == Registry::npm) {
    const size_t mark = path.find("/-/");
    Wanted wanted = {path.substr(0, mark)};
    if (mark != std::string::npos) wanted.file = path.substr(path.rfind('/') + 1);
    return plain_package(registry, wanted.package) ? std::optional(wanted) : std::nullopt;
  }
  std::vector<std::string_view> parts = split(path, '/');
  if (parts.size() == 2) parts.emplace_back();
  if (parts.size() != 3 || parts[0] != (parts[2].empty() ? "simple" : "files")) return std::nullopt;
  const std::optional<std::string> name = plain_package(registry, parts[1]);
  if (!name) return std::nullopt;
  return Wanted{*name, std::string(parts[2])};
}

// One request, under the rules as they are when it comes.
class Answerer {
 public:
  Answerer(Connection& connection, Exchange& exchange, Fetcher& fetcher, Shelf& shelf)
      : connection_(connection), exchange_(exchange), fetcher_(fetcher), shelf_(shelf) {}

  Result<> answer(const std::string& path) {
    const Flow& flow = connection_.flow();
    const Route route = policy_->route(flow.name, flow.dialled.port);
    if (route.way != flow.way) return permission_denied("the rules have changed");
    subject_ = flow.name + path;
    Result<> done = route.way == Way::mirror ? from_mirror(*route.service, path)
                                             : from_index(*route.service, path);
    if (flow.onward) connection_.try_change([](Flow& known) { known.onward.reset(); });
    if (done || connection_.is_cut()) return done;
    const Error& error = done.error();
    // New rules need not cut the connection for what it did not get.
    connection_.try_change([](Flow& known) {
      known.package.clear();
      known.is_download = false;
    });
    if (error.code == ErrorCode::not_found) return exchange_.reply_text(404, error.message);
    const bool is_denied = error.code == ErrorCode::permission_denied;
    const EventKind failure =
        error.code == ErrorCode::overloaded ? EventKind::gateway_fault : EventKind::upstream_failed;
    const EventKind denial =
        route.way == Way::mirror ? EventKind::connection_denied : EventKind::package_denied;
    connection_.tenant().note(is_denied ? denial : failure, subject_, error.message);
    if (exchange_.has_replied()) return done;
    return exchange_.reply_text(is_denied ? 403 : 502, error.message);
  }

 private:
  Result<> from_mirror(const Service& service, const std::string& path) {
    // Or it could climb to whatever else the mirror's login opens.
    const std::string plain = percent_decoded(percent_decoded(path));
    if (plain.contains("/..") || plain.contains('\\') || path.contains('#'))
      return not_found("no such file");
    const Flow& flow = connection_.flow();
    for (const Mirror& mirror : service.mirrors) {
      if (mirror.from.host != flow.name || !path.starts_with(mirror.from.path)) continue;
      const Url url = mirror.to.beneath(path.substr(mirror.from.path.size()));
      return exchange_.forward(fetcher_, {policy_->site(), service, mirror.to, url});
    }
    if (!any_matches(service.domains, flow.name, flow.dialled.port))
      return not_found("no such file");
    const Url nowhere;
    const Url own = {.host = flow.name, .port = flow.dialled.port, .path = path};
    Fetcher::Order order = {policy_->site(), service, nowhere, own};
    order.approve = std::bind_front(&Answerer::approve_hop, this);
    return exchange_.forward(fetcher_, std::move(order));
  }

  // The operator vouches for none of these, so each is judged as the sandbox's own connection.
  Result<> approve_hop(const Url& url, const std::optional<Place>& place) {
    const std::optional<Ip> ip = Ip::parse(url.host);
    Flow hop = {.dialled = {ip.value_or(Ip()), url.port}, .reached = place};
    if (!ip) hop.name = plain_name(url.host).value_or("");
    Objection objection = connection_.try_change(
        [&](Flow& flow) { flow.onward = std::make_shared<const Flow>(hop); });
    if (!objection && !ip && !is_fetchable(hop.name, url.port)) objection = "no rule allows it";
    if (!objection) return {};
    subject_ = concat(url.host, ":", url.port);
    return permission_denied(concat("it leads to ", subject_, ": ", *objection));
  }

  // The gateway's own names are not, nor is a host that is allowed only for its mirror.
  bool is_fetchable(const std::string& name, uint16_t port) const {
    const Route route = policy_->route(name, port);
    return route.way == Way::relay ||
           (route.way == Way::mirror && any_matches(route.service->domains, name, port));
  }

  Result<> from_index(const Service& service, const std::string& path) {
    const Registry registry = service.registry.value();
    const std::optional<Wanted> wanted = read_path(registry, path);
    if (!wanted) return not_found("this index has only packages' listings and files");
    const std::string plain = plain_package(registry, wanted->package).value_or("");
    subject_ = concat(registry == Registry::pypi ? "pypi:" : "npm:", plain);
    DSEC_TRY(judge([&](Flow& flow) {
      flow.package = plain;
      flow.is_download = false;
    }));

    std::counting_semaphore<>& turns = connection_.tenant().index_turns;
    while (!turns.try_acquire_for(std::chrono::milliseconds(100))) {
      if (connection_.is_cut()) return system_failure("wait", ECANCELED);
    }
    Defer end_turn([&] { turns.release(); });
    DSEC_ASSIGN(Shelf::PackagePtr package,
                shelf_.get(fetcher_, policy_->site(), service, wanted->package));
    // As they are now: upstream may have taken a while.
    const PolicyPtr newest = connection_.tenant().policy();
    const PackageFilter& filter = newest->filter(registry);
    auto has_date = [](const Release& release) { return release.time.has_value(); };
    if (filter.before && !package->releases.empty() &&
        std::ranges::none_of(package->releases, has_date)) {
      return platform_fault("upstream gives no dates, so every release is hidden");
    }
    if (wanted->file.empty()) {
      return registry == Registry::pypi
                 ? exchange_.reply(200, "text/html", show_pypi(*package, filter))
                 : exchange_.reply(200, "application/json", show_npm(*package, filter));
    }
    DSEC_ASSIGN(Url url, locate(*package, wanted->file));
    package.reset();
    end_turn.cancel();
    turns.release();
    return exchange_.forward(fetcher_, {policy_->site(), service, service.index, std::move(url)});
  }

  Result<Url> locate(const Package& package, std::string_view file) {
    const bool is_metadata = file.ends_with(metadata_suffix);
    if (is_metadata) file.remove_suffix(metadata_suffix.size());
    const auto release = std::ranges::find(package.releases, file, &Release::file);
    if (release == package.releases.end()) return not_found("no such file");
    subject_ += concat("/", file);
    DSEC_TRY(judge([&](Flow& flow) {
      flow.is_download = true;
      flow.released = release->time;
    }));
    Result<Url> url = package.source.resolve(release->url);
    if (!url) return platform_fault("upstream gives no web address for the file");
    if (is_metadata)
      url->path.insert(std::min(url->path.find('?'), url->path.size()), metadata_suffix);
    return url;
  }

  Result<> judge(const std::function<void(Flow&)>& change) {
    const Objection objection = connection_.try_change(change);
    return objection ? permission_denied(std::string(*objection)) : Result<>();
  }

  Connection& connection_;
  Exchange& exchange_;
  Fetcher& fetcher_;
  Shelf& shelf_;
  const PolicyPtr policy_ = connection_.tenant().policy();
  std::string subject_;
};

}  // namespace

void serve_packages(Connection& connection, Resolver& resolver, Shelf& shelf) {
  Exchange exchange(connection);
  Fetcher fetcher(connection, resolver);
  for (;;) {
    const Result<std::optional<std::string>> path = exchange.next_request();
    if (path && !*path) return;
    if (!path || !Answerer(connection, exchange, fetcher, shelf).answer(**path))
      return connection.cut();
  }
}

}  // namespace dsec::egress
