#include "api/cluster/member.h"

#include "api/native/authentication.h"
#include "api/native/call.h"
#include "auth/quotas.h"
#include "base/text.h"
#include "cluster/hashing.h"
#include "cluster/member/placement_book.h"
#include "cluster/member/reporter.h"
#include "cluster/replica.h"
#include "service/member.h"

namespace dsec::api {
namespace {

void log_offer(const http::Exchange& exchange) {
  const auto fields = std::to_array<LogField>(
      {{"request_id", exchange.id()}, {"status", concat(exchange.status()), /*is_number=*/true}});
  log_record(LogLevel::debug, "an API server offered a create", fields);
}

class MemberRouter {
 public:
  MemberRouter(const Services& services, std::string node, cluster::PlacementBook& book,
               Quotas& quotas)
      : services_(services),
        native_(native_handler(services)),
        node_(std::move(node)),
        book_(book),
        quotas_(quotas) {}

  Task<> operator()(http::Exchange& exchange) const {
    const http::Request& request = exchange.request();
    Result<> served = co_await services_.replica->check_pass(
        http::find_header(request.headers, cluster::pass_header).value_or(""));
    if (served && !request.target.starts_with(cluster::node_root))
      co_return co_await native_(exchange);
    exchange.identify();
    if (served) served = co_await serve(exchange);
    if (!served) co_await reply_with_error(exchange, served.error());
    if (is_logged(LogLevel::debug) && request.target.ends_with("/create")) log_offer(exchange);
  }

 private:
  Task<Result<>> serve(http::Exchange& exchange) const {
    const std::string name = exchange.request().target.substr(cluster::node_root.size());
    Call call = {.services = services_, .exchange = exchange, .query = Query({})};
    if (name == "probe" || name == "ping" || name == "evict")
      co_return co_await serve_watcher(call, name);
    const CredentialCheck bearer = [&] { return check_bearer(services_, exchange.request()); };
    DSEC_CO_ASSIGN(call.caller, co_await identify(services_, bearer));
    if (name == "create") co_return co_await consider_offer(call);
    if (name == "claim") co_return co_await record_claim(call);
    if (name == "trace") co_return co_await trace_key(call);
    co_return co_await serve_job(call, name);
  }

  Task<Result<>> serve_watcher(Call& call, const std::string& name) const {
    DSEC_CO_ASSIGN(auto probe, co_await call.read_json<cluster::Probe>(json::Unknown::ignore));
    if (probe.node != node_)
      co_return not_found(concat("the node ", node_, " has the address of ", quote(probe.node)));
    if (name == "probe") {
      quotas_.set_other_nodes(std::move(probe.other_nodes));
      NodeLoad load = co_await services_.member->load();
      Result<cluster::Report> report = reporter_->report_on(std::move(load), probe);
      report->keys_since = book_.since();
      report->revision = services_.replica->store().revision();
      co_return co_await call.reply_json(std::move(report));
    }
    Result<> done;
    if (name == "evict") done = co_await services_.member->end_all(EndReason::evicted);
    co_return co_await call.reply_done(std::move(done));
  }

  Task<Result<>> consider_offer(Call& call) const {
    DSEC_CO_TRY(call.caller.check(Right::run, "a create"));
    // Its API server has one. A refusal here would be taken to mean that the key has made nothing.
    call.has_share_elsewhere = true;
    DSEC_CO_ASSIGN(auto offered,
                   co_await call.read_json<cluster::OfferedCreate>(json::Unknown::ignore));
    offered.request.offer = offered.offer;
    auto made = co_await services_.sandboxes->create(call.caller, offered.request);
    const SandboxSpec& spec = offered.request.spec;
    if (made)
      reporter_->note_started(cluster::image_mark(call.caller.project, spec.container_image,
                                                  spec.workspace.value_or("")));
    co_return co_await call.reply_items(std::move(made), 201);
  }

  Task<Result<>> record_claim(Call& call) const {
    DSEC_CO_ASSIGN(const auto claim,
                   co_await call.read_json<cluster::Claim>(json::Unknown::ignore));
    auto claimed = co_await book_.claim(call.caller.project, claim);
    co_return co_await call.reply_json(std::move(claimed));
  }

  Task<Result<>> trace_key(Call& call) const {
    DSEC_CO_ASSIGN(const auto query,
                   co_await call.read_json<cluster::KeyQuery>(json::Unknown::ignore));
    Result<cluster::KeyTrace> trace;
    DSEC_CO_ASSIGN(trace->placement, co_await book_.find(call.caller.project, query.key));
    DSEC_CO_ASSIGN(trace->has_sandboxes,
                   co_await services_.member->has_key(call.caller, query.key));
    co_return co_await call.reply_json(std::move(trace));
  }

  Task<Result<>> serve_job(Call& call, const std::string& name) const {
    DSEC_CO_ASSIGN(const auto query,
                   co_await call.read_json<cluster::JobQuery>(json::Unknown::ignore));
    Member& member = *services_.member;
    if (name == "lease")
      co_return co_await call.reply_json(member.lease_of(call.caller, query.job));
    if (name == "results") {
      auto results = co_await member.results(call.caller, query.job, query.cursor);
      co_return co_await call.reply_json(std::move(results));
    }
    Result<> done = platform_fault(concat("this node is too old for the call ", quote(name)));
    if (name == "take-lease")
      done = co_await member.take_lease(call.caller, query.job, query.lease);
    if (name == "ack") done = co_await member.ack(call.caller, query.job, query.cursor);
    co_return co_await call.reply_done(std::move(done));
  }

  Services services_;
  http::Handler native_;
  std::string node_;
  cluster::PlacementBook& book_;
  Quotas& quotas_;
  std::shared_ptr<cluster::Reporter> reporter_ = std::make_shared<cluster::Reporter>();
};

}  // namespace

http::Handler member_handler(const Services& services, std::string node,
                             cluster::PlacementBook& book, Quotas& quotas) {
  return MemberRouter(services, std::move(node), book, quotas);
}

}  // namespace dsec::api
