#include "layers/cache/server/fetcher.h"

#include "base/log.h"

namespace dsec::layers {
namespace {

constexpr size_t most_in_request = 8;
constexpr double slow_seconds = 1;

// Enough for the reads of a chunk's other pages, and for read-ahead.
constexpr size_t most_unkept = 64;
constexpr double unkept_seconds = 5;

// The kernel asks again, several times, for a page whose read has failed. Those reads get one
// short try each, or the reader would wait out the whole timeout for every one.
constexpr double aftermath_seconds = 2;
constexpr double short_try_seconds = 1;

// A call to a file system may never return. Its thread is replaced once it is overdue, and a layer
// with several such calls makes no more, so that it cannot take the threads of all others.
constexpr double longest_due_seconds = 5;
constexpr size_t most_overdue_of_a_layer = 16;
constexpr size_t most_replaced_threads = 1024;
constexpr double hung_pause_seconds = 0.25;

Error silence() { return platform_fault("the store does not answer").error(); }

}  // namespace

std::vector<size_t> Fetcher::demand(const Layer& layer, std::span<const size_t> chunks,
                                    const Done& done) {
  std::vector<size_t> cached;
  std::vector<std::pair<Key, Bytes>> at_hand;
  std::unique_lock lock(mutex_);
  for (const size_t index : chunks) {
    const Key key = {layer->serial(), index};
    if (Bytes bytes = in_memory(key)) {
      ++inventory_.counters().read_hits;
      at_hand.emplace_back(key, std::move(bytes));
    } else if (layer->has(index)) {
      cached.push_back(index);
    } else {
      ++inventory_.counters().read_misses;
      Want& want = wants_[key];
      want.layer = layer;
      const bool hasty = failed_lately(key);
      const double timeout = link_.timeout();
      const double patience = hasty ? std::min(timeout / 2, short_try_seconds) : timeout;
      want.waiters.push_back({done, unix_seconds(), after_seconds(patience), hasty});
      log_.stall_began(layer->digest());
      // A request from before the failure says nothing about whether the store is back.
      if (awaited_.insert(key).second && (want.flight == 0 || hasty)) {
        send(key, want, Reason::demand);
      }
    }
  }
  lock.unlock();
  for (const auto& [key, bytes] : at_hand) done(key.second, bytes.get());
  return cached;
}

void Fetcher::prefetch(const Layer& layer, std::span<const size_t> chunks, Reason reason) {
  const std::lock_guard lock(mutex_);
  if (failing_layers_.contains(layer->serial())) return;
  for (const size_t index : chunks) {
    const Key key = {layer->serial(), index};
    if (layer->has(index) || wants_.contains(key) || in_memory(key)) continue;
    send(key, wants_[key] = {.layer = layer}, reason);
  }
}

void Fetcher::send(const Key& key, Want& want, Reason reason) {
  want.flight = 0;
  want.again_at = never;
  workers_.at(std::to_underlying(reason)).post([this, key, reason] { fly(key, reason); });
}

bool Fetcher::failed_lately(const Key& key) const {
  return failed_chunks_.contains(key) || failing_layers_.contains(key.first);
}

Fetcher::Bytes Fetcher::in_memory(const Key& key) const {
  if (const auto arrived = arrived_.find(key); arrived != arrived_.end()) return arrived->second;
  const auto unkept = std::ranges::find(unkept_, key, &Unkept::key);
  return unkept == unkept_.end() ? nullptr : unkept->bytes;
}

void Fetcher::turn_back(const Key& key) {
  const auto found = wants_.find(key);
  if (found == wants_.end() || found->second.flight != 0) return;
  found->second.again_at = after_seconds(hung_pause_seconds);
  if (found->second.waiters.empty()) wants_.erase(found);
}

void Fetcher::fly(Key first, Reason reason) {
  std::unique_lock lock(mutex_);
  if (hung_layers_.contains(first.first)) {
    turn_back(first);
    return;
  }
  const uint64_t flight = ++last_flight_;
  Layer layer;
  size_t count = 0;
  for (; count < most_in_request; ++count) {
    const auto found = wants_.find({first.first, first.second + count});
    if (found == wants_.end()) break;
    Want& want = found->second;
    if (want.flight != 0 || want.again_at != never) break;
    if (reason == Reason::demand && want.waiters.empty() && count > 0) break;
    want.flight = flight;
    // If this request hangs, a second still has time.
    want.again_at = after_seconds(link_.timeout() / 2);
    layer = want.layer;
  }
  if (count == 0) return;
  const double due_seconds = std::min(link_.timeout() / 4, longest_due_seconds);
  flights_[flight] = {first.first, reason, after_seconds(due_seconds)};
  lock.unlock();

  auto chunks = layer->stored().fetch(Part::data, first.second, count);
  // Readers first, since keeping may wait for evictions and for the disk.
  std::vector<Bytes> arrived(count);
  for (size_t place = 0; place < count; ++place) {
    if (!chunks[place]) continue;
    inventory_.counters().fetched_bytes += std::ssize(*chunks[place]);
    arrived[place] = std::make_shared<const std::string>(std::move(*chunks[place]));
    arrive(layer, first.second + place, arrived[place]);
  }
  for (size_t place = 0; place < count; ++place) {
    if (arrived[place]) keep(layer, first.second + place, arrived[place]);
  }
  for (size_t place = 0; place < count; ++place) {
    if (!chunks[place]) miss({first.first, first.second + place}, flight, chunks[place].error());
  }
  lock.lock();
  flights_.erase(flight);
  lock.unlock();
}

void Fetcher::keep(const Layer& layer, size_t index, const Bytes& chunk) {
  const Key key = {layer->serial(), index};
  const bool kept = inventory_.keep_chunk(*layer, index, *chunk);
  const std::lock_guard lock(mutex_);
  arrived_.erase(key);
  if (!kept) unkept_.push_back({key, chunk, after_seconds(unkept_seconds)});
  if (unkept_.size() > most_unkept) unkept_.pop_front();
}

void Fetcher::arrive(const Layer& layer, size_t index, const Bytes& chunk) {
  const Key key = {layer->serial(), index};
  std::unique_lock lock(mutex_);
  arrived_[key] = chunk;
  failing_layers_.erase(key.first);
  awaited_.erase(key);
  const auto wanted = wants_.extract(key);
  lock.unlock();
  if (!wanted) return;
  for (const Waiter& waiter : wanted.mapped().waiters) {
    log_.stall_ended(layer->digest());
    waiter.done(index, chunk.get());
  }
}

void Fetcher::give_up(const Key& key, Want& want, const auto& is_due,
                      std::vector<Defeat>& defeats) {
  std::erase_if(want.waiters, [&](Waiter& waiter) {
    if (!is_due(waiter)) return false;
    defeats.push_back({want.layer, key.second, want.setback.value_or(silence()), waiter});
    failed_chunks_[key] = failing_layers_[key.first] = after_seconds(aftermath_seconds);
    return true;
  });
  if (!want.waiters.empty()) return;
  awaited_.erase(key);
  wants_.erase(key);
}

void Fetcher::miss(const Key& key, uint64_t flight, const Error& error) {
  std::unique_lock lock(mutex_);
  const auto found = wants_.find(key);
  if (found == wants_.end() || found->second.flight != flight) return;
  Want& want = found->second;
  const Layer layer = want.layer;
  want.flight = 0;
  want.again_at = after_seconds(StoreLink::backoff(++want.failures));
  want.setback = error;
  if (!want.waiters.empty()) {
    log_.note_outage(layer->digest(), want.waiters.front().since,
                     unreadable(layer->digest(), error).error().message);
  }
  const bool is_to_blame = is_damage(error) && ++want.damages == tries_before_blame;
  std::vector<Defeat> defeats;
  give_up(key, want, [](const Waiter& waiter) { return waiter.gets_one_try; }, defeats);
  lock.unlock();
  announce(std::move(defeats));
  // Long before the read gives up, so that an import can still save it.
  if (is_to_blame) report_damage(*link_.store(), layer->digest(), error);
}

void Fetcher::make_up_for_overdue(Deadline now) {
  std::array<size_t, threads.size()> of_reason = {};
  std::map<uint64_t, size_t> of_layer;
  hung_layers_.clear();
  for (const auto& [number, flight] : flights_) {
    if (flight.overdue_at > now) continue;
    ++of_reason.at(std::to_underlying(flight.reason));
    if (++of_layer[flight.layer] == most_overdue_of_a_layer) hung_layers_.insert(flight.layer);
  }
  for (size_t pool = 0; pool < threads.size(); ++pool) {
    workers_.at(pool).set_limit(threads.at(pool) +
                                std::min(of_reason.at(pool), most_replaced_threads));
  }
}

void Fetcher::watch() {
  std::vector<Defeat> defeats;
  std::unique_lock lock(mutex_);
  const Deadline now = Clock::now();
  std::erase_if(failed_chunks_, [&](const auto& entry) { return entry.second < now; });
  std::erase_if(failing_layers_, [&](const auto& entry) { return entry.second < now; });
  while (!unkept_.empty() && unkept_.front().until < now) unkept_.pop_front();
  make_up_for_overdue(now);
  std::set<uint64_t> noted;
  for (const Key& key : std::vector(awaited_.begin(), awaited_.end())) {
    Want& want = wants_.at(key);
    const double since = want.waiters.front().since;
    const bool is_outage = want.setback || unix_seconds() - since > slow_seconds;
    if (is_outage && noted.insert(key.first).second) {
      const std::string& digest = want.layer->digest();
      log_.note_outage(digest, since,
                       unreadable(digest, want.setback.value_or(silence())).error().message);
    }
    give_up(key, want, [&](const Waiter& waiter) { return waiter.deadline <= now; }, defeats);
    if (awaited_.contains(key) && want.again_at <= now) send(key, want, Reason::demand);
  }
  lock.unlock();
  announce(std::move(defeats));
}

// By value, since a read is answered only when its last `done` is gone.
void Fetcher::announce(std::vector<Defeat> defeats) {
  std::set<std::string> logged;
  for (const Defeat& defeat : defeats) {
    const std::string& digest = defeat.layer->digest();
    const std::string why = unreadable(digest, defeat.error).error().message;
    if (!defeat.waiter.gets_one_try && logged.insert(digest).second) log_warning(why);
    log_.note_failure(digest, why);
    log_.stall_ended(digest);
    defeat.waiter.done(defeat.index, nullptr);
  }
}

}  // namespace dsec::layers
