#include "cluster/placing.h"

#include <cmath>

#include "base/text.h"
#include "cluster/listing.h"
#include "http/errors.h"

namespace dsec::cluster {
namespace {

// So many nodes may refuse at once before the create waits in one's queue.
constexpr int quick_offers = 4;
// It then tries another after the first of these, and after twice as long each time, up to the
// second.
constexpr double first_patience_seconds = 2;
constexpr double longest_patience_seconds = 8;
constexpr double seconds_between_looks = 0.1;
constexpr double shortest_timeout = 0.001;

class Placing {
 public:
  Placing(Fleet& fleet, const Order& order, std::optional<std::string> key)
      : fleet_(fleet), order_(order), wish_(order.wish), offered_{order.request} {
    offered_.request.count = 1;
    offered_.request.key = std::move(key);
    if (offered_.request.key) record_.emplace(fleet, order.origin, *offered_.request.key);
  }

  Task<Result<Made>> run() {
    if (order_.cancelled.is_set()) co_return cancelled_create();
    if (fleet_.has_burst_nodes()) co_await consider_spilling();
    Result<PeerPtr> chosen = order_.refusal ? Failure(*order_.refusal) : choose();
    std::optional<Placement> earlier;
    if (record_) {
      DSEC_CO_ASSIGN(earlier, co_await record_->search(/*at_home=*/!chosen));
    }
    if (earlier) placement_ = *earlier;
    // Twice, since the first claim may find a create that was called off.
    for (int round = 0; round < 2 && placement_.count == 0; ++round) {
      if (!chosen) chosen = co_await wait_for_node();
      DSEC_CO_TRY(chosen);
      DSEC_CO_TRY(co_await move_to(**chosen, /*only_if_unseen=*/false));
    }
    for (;;) {
      if (placement_.count == 0) co_return cancelled_create();
      if (placement_.node.empty()) co_return key_used_otherwise(order_.request.key.value_or(""));
      Result<Made> made = co_await offer();
      if (made) co_return made;
      DSEC_CO_TRY(co_await move_on(made.error()));
    }
  }

 private:
  double seconds_left() const { return -seconds_since(order_.deadline); }

  Task<> consider_spilling() {
    // A burst node may lack the other members' images, and has other directories.
    const SandboxSpec& spec = order_.request.spec;
    if (spec.group || !spec.mounts.empty()) co_return;
    spills_ = co_await order_.bursting->should_spill(order_.origin, spec, wish_.needs);
  }

  std::optional<std::string> companion() const {
    const std::optional<GroupSpec>& group = order_.request.spec.group;
    return group ? group->beside : std::nullopt;
  }

  Result<PeerPtr> choose() {
    if (const std::optional<std::string> beside = companion()) {
      Result<PeerPtr> node = fleet_.find(node_of(*beside).value_or(""));
      if (!node && node.error().code == ErrorCode::not_found)
        return not_found("no sandbox " + quote(*beside));
      if (node && !wish_.needs.labels.empty() && !fleet_.would_take((*node)->id(), wish_.needs))
        return invalid_request(
            "the group's node lacks the node_labels of this member, or is cordoned");
      return node;
    }
    if (spills_) {
      Fleet::Wish burst = wish_;
      burst.needs.burst = true;
      if (Result<PeerPtr> node = fleet_.place(burst)) return node;
    }
    Result<PeerPtr> node = fleet_.place(wish_);
    if (node || wish_.excluded.size() == too_small_.size()) return node;
    // Each has refused, so it is time to wait.
    wish_.excluded = too_small_;
    offers_ = std::max(offers_, quick_offers);
    return fleet_.place(wish_);
  }

  Task<Result<PeerPtr>> wait_for_node() {
    if (order_.refusal) co_return Failure(*order_.refusal);
    for (;;) {
      if (fleet_.has_burst_nodes()) co_await consider_spilling();
      if (order_.cancelled.is_set()) co_return cancelled_create();
      Result<PeerPtr> node = choose();
      if (!node && impossibility_ && fleet_.capacity_for(wish_.needs, too_small_) == 0)
        co_return Failure(*impossibility_);
      if (node || node.error().code != ErrorCode::overloaded || seconds_left() <= 0) co_return node;
      co_await order_.cancelled.wait(
          std::min(order_.deadline, after_seconds(seconds_between_looks)));
    }
  }

  // Another server's placement may take the place of ours.
  Task<Result<>> move_to(const Peer& node, bool only_if_unseen) {
    Claimed claimed = {{node.id(), placement_.turn + 1, 1}, true};
    if (record_) {
      DSEC_CO_ASSIGN(claimed, co_await record_->claim(claimed.placement, only_if_unseen));
    }
    placement_ = claimed.placement;
    is_ours_ = claimed.is_granted;
    co_return Result<>();
  }

  double patience_for(const Peer& node) const {
    if (node.is_burst()) return 0;
    if (offers_ < quick_offers)
      return fleet_.has_several(wish_.needs) || fleet_.has_burst_nodes() ? 0
                                                                         : first_patience_seconds;
    return std::min(std::ldexp(first_patience_seconds, offers_ - quick_offers),
                    longest_patience_seconds);
  }

  Task<Result<Made>> offer() {
    DSEC_CO_ASSIGN(const PeerPtr node, fleet_.find(placement_.node));
    Needs needs = wish_.needs;
    needs.burst = node->is_burst() && spills_;
    Offer& terms = offered_.offer;
    terms = {
        .turn = placement_.turn,
        .patience = std::max(patience_for(*node), 0.0),
        .only_repeats = order_.refusal || (!is_ours_ && !fleet_.would_take(node->id(), needs))};
    offered_.request.timeout = std::max(seconds_left(), shortest_timeout);
    offered_at_ = Clock::now();
    const std::string body = json::dump(offered_);
    const Question question =
        node_question("create", order_.origin.authorization, body, order_.origin.request_id);
    Result<std::string> reply = co_await node->ask(question);
    // Its store may not be the one that was looked at.
    if (!reply && node->is_burst() && reply.error().code == ErrorCode::not_found)
      reply = overloaded(reply.error().message);
    if (reply) co_return Made{node, std::move(*reply)};
    if (http::is_outage(reply.error())) fleet_.note_silent(*node);
    co_return Failure(std::move(reply.error()));
  }

  // Fails with `error` unless it is certain that the node has made nothing, and never will.
  Task<Result<>> move_on(const Error& error) {
    const bool is_refusal = error.code == ErrorCode::overloaded;
    const bool is_unsent = http::was_never_sent(error) && is_ours_;
    if (!is_refusal && !is_unsent && error.reason != EndReason::node_lost) co_return Failure(error);
    if (order_.refusal) co_return Failure(*order_.refusal);
    if (companion() && !(is_refusal && error.retryable)) co_return Failure(error);
    // A node that was asked to wait and did not has a full queue.
    const bool is_queue_full = is_refusal && is_ours_ && error.retryable &&
                               seconds_since(offered_at_) < offered_.offer.patience / 2;
    if (is_queue_full || seconds_left() <= 0) {
      co_return error.reason ? overloaded("the node that was making it is lost") : Failure(error);
    }
    if (is_ours_) {
      ++offers_;
      wish_.excluded.push_back(placement_.node);
    }
    if (is_ours_ && is_refusal && !error.retryable) {
      too_small_.push_back(placement_.node);
      impossibility_ = error;
    }
    DSEC_CO_ASSIGN(const PeerPtr next, co_await wait_for_node());
    co_return co_await move_to(*next, /*only_if_unseen=*/is_unsent);
  }

  Fleet& fleet_;
  const Order& order_;
  Fleet::Wish wish_;
  OfferedCreate offered_;
  std::optional<KeyRecord> record_;
  Placement placement_;
  bool is_ours_ = false;  // this call chose it
  bool spills_ = false;
  int offers_ = 0;
  Clock::time_point offered_at_;
  std::vector<std::string> too_small_;  // nodes that could never take it
  std::optional<Error> impossibility_;
};

}  // namespace

Failure cancelled_create() { return invalid_request("the create was cancelled"); }

Task<Result<Made>> place_and_create(Fleet& fleet, const Order& order,
                                    std::optional<std::string> key) {
  Placing placing(fleet, order, std::move(key));
  co_return co_await placing.run();
}

}  // namespace dsec::cluster
