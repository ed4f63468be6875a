#include "base/text.h"
#include "cluster/fleet.h"
#include "cluster/hashing.h"
#include "http/errors.h"

// The part of Fleet that picks nodes.
namespace dsec::cluster {
namespace {

// For hosts' clocks, and for the news of a node's joining to spread.
constexpr double joining_seconds = 2;

std::string needs_text(const Needs& needs) {
  std::string text = concat("the pool ", quote(join(needs.pools, " or ")));
  if (needs.backend != BackendKind::container)
    text += concat(", the backend ", name_of(needs.backend));
  if (needs.gpus > 0) text += concat(", ", needs.gpus, needs.gpus == 1 ? " GPU" : " GPUs");
  for (const auto& [name, value] : needs.labels)
    text += concat(", the label ", quote(concat(name, "=", value)));
  return text;
}

// A call with no timeout to wait by is tried again by its client.
Failure passing(Failure failure) {
  if (failure.error().code != ErrorCode::overloaded) return failure;
  return http::outage(std::move(failure.error().message), /*was_sent=*/false);
}

}  // namespace

Failure Fleet::no_node_for(const Needs& needs) const {
  if (members_.empty()) return overloaded("the cluster has no nodes");
  if (std::ranges::any_of(members_,
                          [&](const Standing* node) { return is_equipped(*node, needs); }))
    return overloaded(
        concat("every node with ", needs_text(needs), " is cordoned, full or out of reach"));
  return invalid_request(concat("no node has ", needs_text(needs), "; see `dsec node ls`"));
}

Needs Fleet::needs_of(const std::string& project) const {
  for (ProjectInfo& each : replica_.directory().projects_over(project)) {
    if (!each.pools.empty()) return {.pools = std::move(each.pools)};
  }
  return {};
}

Result<PeerPtr> Fleet::place(const Wish& wish) {
  const std::lock_guard lock(mutex_);
  std::optional<Needs> narrowed;
  if (!wish.excluded.empty()) {
    Needs& needs = narrowed.emplace(wish.needs);
    for (const std::string& id : wish.excluded) {
      if (const auto found = entries_.find(id); found != entries_.end())
        needs.excluded.push_back(&found->second);
    }
  }
  auto* const entry = static_cast<Entry*>(choose(
      members_, holders_.of(wish.image), narrowed ? *narrowed : wish.needs, choices_, random_));
  if (entry == nullptr) return no_node_for(wish.needs);
  ++entry->recent;
  holders_.add(entry, wish.image);
  return entry->peer;
}

bool Fleet::would_take(const std::string& node, const Needs& needs) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(node);
  return found != entries_.end() && !found->second.info.cordoned &&
         is_equipped(found->second, needs);
}

bool Fleet::has_several(const Needs& needs) const {
  const std::lock_guard lock(mutex_);
  int count = 0;
  return std::ranges::any_of(
      members_, [&](const Standing* node) { return is_eligible(*node, needs) && ++count > 1; });
}

std::optional<int64_t> Fleet::capacity_for(const Needs& needs,
                                           const std::vector<std::string>& excluded) const {
  const std::lock_guard lock(mutex_);
  int64_t sum = 0;
  for (const Standing* node : members_) {
    if (node->info.backends.empty()) return std::nullopt;
    if (is_equipped(*node, needs) && std::ranges::count(excluded, node->info.id) == 0)
      sum += node->info.capacity;
  }
  return sum;
}

double Fleet::use(const Needs& needs) const {
  const std::lock_guard lock(mutex_);
  return use_of(members_, needs);
}

template <class Filter>
Fleet::Entry* Fleet::highest(uint64_t key, const Filter& is_wanted) const {
  Entry* best = nullptr;
  uint64_t best_rank = 0;
  for (size_t index = 0; index < hashes_.size(); ++index) {
    const uint64_t rank = rank_of(key, hashes_[index]);
    auto* const entry = static_cast<Entry*>(members_[index]);
    if (rank < best_rank || !is_wanted(*entry)) continue;
    best = entry;
    best_rank = rank;
  }
  return best;
}

Result<PeerPtr> Fleet::begin_call(const Needs& needs, std::optional<uint64_t> affinity) {
  const std::lock_guard lock(mutex_);
  Entry* const entry =
      affinity ? highest(*affinity, [&](const Entry& each) { return is_eligible(each, needs); })
               : static_cast<Entry*>(choose(members_, {}, needs, choices_, random_, call_load));
  if (entry == nullptr) return passing(no_node_for(needs));
  ++entry->calls;
  return entry->peer;
}

void Fleet::end_call(const Peer& peer) {
  const std::lock_guard lock(mutex_);
  --entries_.at(peer.id()).calls;
}

PeerPtr Fleet::favourite(const Needs& needs, uint64_t affinity) const {
  const std::lock_guard lock(mutex_);
  const Entry* const entry =
      highest(affinity, [&](const Entry& each) { return is_eligible(each, needs); });
  return entry != nullptr ? entry->peer : nullptr;
}

// Builds and scrubs run the project's code, so this keeps to its pools too.
Result<PeerPtr> Fleet::steward(const std::string& project) const {
  const Needs needs = needs_of(project);
  if (PeerPtr peer = favourite(needs, hash_of({project}))) return peer;
  const std::lock_guard lock(mutex_);
  return passing(no_node_for(needs));
}

Fleet::Homes Fleet::homes_of(uint64_t key) const {
  const std::lock_guard lock(mutex_);
  // Burst nodes come and go, so they are homes to no key.
  const Entry* const home = highest(key, [](const Entry& each) { return !each.info.burst; });
  if (home == nullptr) return {};
  Homes homes = {.home = home->peer};
  if (!home->answers) {
    const Entry* const next =
        highest(key, [](const Entry& each) { return each.answers && !each.info.burst; });
    if (next != nullptr) homes.stand_in = next->peer;
  }
  const double horizon = unix_seconds() - key_seconds;
  const Entry* earliest = home;
  while (earliest->joined_at > horizon) {
    const double joined_at = earliest->joined_at;
    const Entry* const before = highest(
        key, [&](const Entry& each) { return !each.info.burst && each.joined_at < joined_at; });
    if (before == nullptr) break;
    if (before->keys_since && *before->keys_since < joined_at + joining_seconds)
      homes.earlier.push_back(before->peer);
    earliest = before;
  }
  // Even one that is the home, since it has no record of those keys.
  for (const Entry* veteran : veterans_) {
    if (!veteran->lost_at && veteran->joined_at > horizon &&
        std::ranges::count(homes.earlier, veteran->peer) == 0)
      homes.earlier.push_back(veteran->peer);
  }
  homes.may_be_anywhere = std::ranges::any_of(lost_, [&](const Entry* each) {
    return !each->info.burst && each->lost_at.value_or(each->joined_at) > horizon &&
           rank_of(key, each->hash) >= rank_of(key, earliest->hash);
  });
  return homes;
}

}  // namespace dsec::cluster
