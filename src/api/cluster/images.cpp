#include "api/cluster/handlers.h"
#include "cluster/fan_out.h"
#include "cluster/relay.h"
#include "model/import_batch.h"

// Any node can work on the store, but a batch of imports stays with the one that began it.
namespace dsec::api {
namespace {

Task<Result<>> list_every_batch(Call& call) {
  const cluster::Question question = question_of(call);
  const auto answers = co_await cluster::Answers::gather(
      call.services.front->fleet().peers_for(call.caller.project), question);
  DSEC_CO_TRY(answers.check_all());
  DSEC_CO_ASSIGN(auto parts, answers.parsed<Listing<ImportBatch>>());
  Result<std::vector<ImportBatch>> all;
  for (Listing<ImportBatch>& part : parts) std::ranges::move(part.items, std::back_inserter(*all));
  std::ranges::sort(*all, {}, &ImportBatch::created_at);
  co_return co_await call.reply_items(std::move(all));
}

Task<Result<>> pass_to_node_of_batch(Call& call) {
  cluster::Fleet& fleet = call.services.front->fleet();
  const cluster::Question question = question_of(call);
  Result<std::string> reply = not_found("there is no such batch");
  if (const Result<cluster::PeerPtr> likeliest = fleet.steward(call.caller.project))
    reply = co_await (*likeliest)->ask(question);
  if (!reply && reply.error().code == ErrorCode::not_found) {
    auto answers =
        co_await cluster::Answers::gather(fleet.peers_for(call.caller.project), question);
    std::erase_if(answers.replies, [](const auto& each) {
      return !each && each.error().code == ErrorCode::not_found;
    });
    for (Result<std::string>& other : answers.replies) {
      if (!reply) reply = std::move(other);
    }
  }
  if (reply && reply->empty()) co_return co_await call.reply_done(Result<>());
  co_return co_await call.reply_text("application/json", std::move(reply));
}

}  // namespace

Task<Result<>> pass_to_steward(Call& call) {
  DSEC_CO_ASSIGN(const cluster::PeerPtr node,
                 call.services.front->fleet().steward(call.caller.project));
  if (call.exchange.request().method == "POST")
    co_await call.services.front->creates().share_usage(node, call.caller.project);
  const cluster::Relaying as_it_is;
  co_return co_await cluster::relay(call.exchange, *node, as_it_is);
}

std::vector<ClusterRoute> cluster_image_routes() {
  return {
      {"GET", "/v1/imports", list_every_batch},
      {"GET", "/v1/imports/{batch}", pass_to_node_of_batch},
      {"DELETE", "/v1/imports/{batch}", pass_to_node_of_batch},
  };
}

}  // namespace dsec::api
