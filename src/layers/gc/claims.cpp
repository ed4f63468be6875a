#include "layers/gc/claims.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "json/json.h"
#include "layers/gc/records.h"
#include "layers/in_parallel.h"
#include "layers/pause.h"

namespace dsec::layers {
namespace {

constexpr double sweep_poll_seconds = 0.25;

std::string claim_key(const std::string& name) { return concat(claims_folder, "/", name); }

}  // namespace

struct Claims::Ledger {
  void release(const std::string& name) {
    const std::lock_guard lock(mutex);
    for (const std::string& digest : live[name]) {
      if (--counts[digest] > 0) continue;
      counts.erase(digest);
      dropped.insert(digest);
    }
    live.erase(name);
    unwritten.erase(name);
    released[name] = Clock::now();
  }

  std::mutex mutex;
  std::map<std::string, std::vector<std::string>> live;
  std::map<std::string, size_t> counts;
  std::map<std::string, std::weak_ptr<const std::string>> unwritten;
  std::map<std::string, Clock::time_point> released;
  std::set<std::string> dropped;
};

Claims::Claims(ObjectStore& store, std::string node, double settle_seconds)
    : store_(&store),
      node_(std::move(node)),
      settle_seconds_(settle_seconds),
      ledger_(std::make_shared<Ledger>()) {}

Result<Claim> Claims::claim(std::vector<std::string> digests, const std::stop_token& stop) {
  Claim claim = enter(new_entry_name(node_), digests);
  DSEC_TRY(write(*claim, digests));
  for (;;) {
    DSEC_ASSIGN(const bool swept, is_being_swept(digests));
    if (!swept) return claim;
    DSEC_TRY(pause_for(sweep_poll_seconds, stop));
  }
}

Claim Claims::claim_soon(std::vector<std::string> digests, std::string name) {
  if (name.empty()) name = new_entry_name(node_);
  Claim claim = enter(name, std::move(digests));
  const std::lock_guard lock(ledger_->mutex);
  ledger_->unwritten[name] = claim;
  return claim;
}

Result<> Claims::write_pending() {
  // So that no other caller still holds a claim when this one returns.
  const std::lock_guard turn(writing_);
  // Held, so that none is removed before it has been written.
  std::vector<std::pair<Claim, std::vector<std::string>>> pending;
  {
    const std::lock_guard lock(ledger_->mutex);
    for (const auto& [name, claim] : std::exchange(ledger_->unwritten, {})) {
      pending.emplace_back(claim.lock(), ledger_->live[name]);
    }
  }
  std::erase_if(pending, [](const auto& entry) { return !entry.first; });
  Result<> written = in_parallel(pending.size(), [&](size_t index) {
    return write(*pending[index].first, pending[index].second);
  });
  if (!written) {
    const std::lock_guard lock(ledger_->mutex);
    for (const auto& [claim, digests] : pending) ledger_->unwritten[*claim] = claim;
  }
  return written;
}

Result<> Claims::write_now(const Claim& claim) {
  std::unique_lock lock(ledger_->mutex);
  std::vector<std::string> digests = ledger_->live.at(*claim);
  lock.unlock();
  return write(*claim, std::move(digests));
}

Result<> Claims::remove_released() {
  // So that all that was due has gone when any caller returns.
  const std::lock_guard turn(removing_);
  std::vector<std::string> due;
  {
    const std::lock_guard lock(ledger_->mutex);
    for (const auto& [name, since] : ledger_->released) {
      if (seconds_since(since) >= settle_seconds_) due.push_back(name);
    }
  }
  return in_parallel(due.size(), [&](size_t index) -> Result<> {
    DSEC_TRY(store_->remove(claim_key(due[index])));
    const std::lock_guard lock(ledger_->mutex);
    ledger_->released.erase(due[index]);
    return {};
  });
}

Result<> Claims::release_leftovers() {
  DSEC_ASSIGN(const auto entries, store_->list(claims_folder));
  const std::lock_guard lock(ledger_->mutex);
  for (const ObjectStore::Listed& entry : entries) {
    if (node_of_entry(entry.name) != node_ || ledger_->live.contains(entry.name)) continue;
    ledger_->released.emplace(entry.name, Clock::now());
  }
  return {};
}

bool Claims::has(const std::string& digest) const {
  const std::lock_guard lock(ledger_->mutex);
  return ledger_->counts.contains(digest);
}

std::set<std::string> Claims::digests() const {
  std::set<std::string> all;
  const std::lock_guard lock(ledger_->mutex);
  for (const auto& [digest, count] : ledger_->counts) all.insert(all.end(), digest);
  return all;
}

std::vector<std::string> Claims::take_dropped() {
  const std::lock_guard lock(ledger_->mutex);
  const std::set<std::string> dropped = std::exchange(ledger_->dropped, {});
  return {dropped.begin(), dropped.end()};
}

Claim Claims::enter(const std::string& name, std::vector<std::string> digests) {
  struct Owner {
    std::string name;
    std::shared_ptr<Ledger> ledger;

    ~Owner() { ledger->release(name); }
  };
  const auto owner = std::make_shared<const Owner>(name, ledger_);
  const std::lock_guard lock(ledger_->mutex);
  for (const std::string& digest : digests) ++ledger_->counts[digest];
  ledger_->live[name] = std::move(digests);
  return {owner, &owner->name};
}

Result<> Claims::write(const std::string& name, std::vector<std::string> digests) {
  const DigestList list = {.digests = std::move(digests)};
  return store_->put(claim_key(name), json::dump(list), ObjectStore::IfPresent::keep);
}

Result<bool> Claims::is_being_swept(const std::vector<std::string>& digests) {
  DSEC_ASSIGN(const auto entries, store_->list(sweeps_folder));
  const std::lock_guard lock(sweeps_mutex_);
  std::map<std::string, std::shared_ptr<const Sweep>> current;
  for (const ObjectStore::Listed& entry : entries) {
    auto& sweep = current[entry.name] = sweeps_[entry.name];
    if (sweep) continue;
    DSEC_ASSIGN(const DigestList list,
                read_digest_list(*store_, concat(sweeps_folder, "/", entry.name)));
    sweep = std::make_shared<const Sweep>(
        Sweep{{list.digests.begin(), list.digests.end()}, list.expires_at});
  }
  sweeps_ = std::move(current);
  return std::ranges::any_of(sweeps_, [&](const auto& entry) {
    const Sweep& sweep = *entry.second;
    return unix_seconds() < sweep.expires_at &&
           std::ranges::any_of(
               digests, [&](const auto& one) { return sweep.digests.contains(one); });
  });
}

}  // namespace dsec::layers
