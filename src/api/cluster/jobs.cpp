#include "cluster/jobs.h"

#include "api/cluster/handlers.h"
#include "cluster/relay.h"

namespace dsec::api {
namespace {

// What each of these calls begins with.
struct OnJob {
  explicit OnJob(Call& call)
      : origin(origin_of(call)),
        question(question_of(call)),
        job(call.services.front->fleet(), origin, call.arguments.at(0)) {}

  cluster::Origin origin;
  cluster::Question question;
  cluster::JobCall job;
};

Task<Result<>> sum_job(Call& call) {
  OnJob on(call);
  auto info = co_await on.job.describe(on.question);
  co_return co_await call.reply_json(std::move(info));
}

Task<Result<>> act_everywhere(Call& call) {
  OnJob on(call);
  auto result = co_await on.job.act(on.question);
  co_return co_await call.reply_json(std::move(result));
}

Task<Result<>> lease_everywhere(Call& call) {
  DSEC_CO_ASSIGN(const auto terms, co_await call.read_json<LeaseRequest>());
  OnJob on(call);
  auto done = co_await on.job.take_lease(terms);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> renew_everywhere(Call& call) {
  OnJob on(call);
  auto done = co_await on.job.renew_lease(on.question);
  co_return co_await call.reply_done(std::move(done));
}

Task<Result<>> pass_to_node_of_worker(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<WorkerRequest>());
  DSEC_CO_ASSIGN(const cluster::PeerPtr node,
                 node_of_sandbox(*call.services.front, request.sandbox));
  co_await call.services.front->creates().share_usage(node, call.caller.project);
  const std::string body = json::dump(request);
  const cluster::Relaying how = {.body = body};
  co_return co_await cluster::relay(call.exchange, *node, how);
}

Task<Result<>> merge_results(Call& call) {
  DSEC_CO_ASSIGN(const std::optional<int64_t> after, call.query.whole_number("after"));
  OnJob on(call);
  auto found = co_await on.job.results(after.value_or(0), call.services.json_workers);
  co_return co_await call.reply_items(std::move(found));
}

Task<Result<>> ack_everywhere(Call& call) {
  DSEC_CO_TRY(call.query.required("through"));
  DSEC_CO_ASSIGN(const std::optional<int64_t> through, call.query.whole_number("through"));
  OnJob on(call);
  auto done = co_await on.job.ack(through.value_or(0));
  co_return co_await call.reply_done(std::move(done));
}

// The nodes that answer have it at once, and the others from etcd. Those of other pools may not
// know the endpoint.
Task<Result<>> point_everywhere(Call& call) {
  DSEC_CO_ASSIGN(const auto request, co_await call.read_json<EndpointRequest>());
  DSEC_CO_TRY(co_await call.services.front->endpoints().check_writable());
  const std::string body = json::dump(request);
  cluster::Question question = question_of(call);
  question.body = body;
  const auto answers =
      co_await cluster::Answers::gather(call.services.front->fleet().peers(), question);
  if (std::ranges::none_of(answers.replies, [](const auto& reply) { return reply.has_value(); }))
    DSEC_CO_TRY(answers.check_all());
  const cluster::EndpointRecord record = {call.caller.project, call.arguments.at(0),
                                          call.arguments.at(1), request.address};
  auto done = co_await call.services.front->endpoints().record(record);
  co_return co_await call.reply_done(std::move(done));
}

}  // namespace

std::vector<ClusterRoute> cluster_job_routes() {
  return {
      {"GET", "/v1/jobs/{job}", sum_job},
      {"POST", "/v1/jobs/{job}/pause", act_everywhere},
      {"POST", "/v1/jobs/{job}/resume", act_everywhere},
      {"POST", "/v1/jobs/{job}/stop", act_everywhere},
      {"PUT", "/v1/jobs/{job}/lease", lease_everywhere},
      {"POST", "/v1/jobs/{job}/lease/renew", renew_everywhere},
      {"DELETE", "/v1/jobs/{job}/lease", pass_to_every_node},
      {"POST", "/v1/jobs/{job}/workers", pass_to_node_of_worker},
      {"GET", "/v1/jobs/{job}/results", merge_results},
      {"DELETE", "/v1/jobs/{job}/results", ack_everywhere},
      {"PUT", "/v1/jobs/{job}/endpoints/{name}", point_everywhere},
  };
}

}  // namespace dsec::api
