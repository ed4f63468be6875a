#include "layers/housekeeper.h"

#include <set>

#include "base/log.h"
#include "base/text.h"
#include "json/json.h"
#include "layers/membership.h"
#include "layers/pause.h"

namespace dsec::layers {
namespace {

constexpr double round_seconds = 0.5;
// A run makes one sandbox after another of the same image, and each first one has more to do.
constexpr double idle_pin_seconds = 3;

// Logs the first failure of a run of them.
class Complaint {
 public:
  explicit Complaint(std::string_view subject) : subject_(subject) {}

  bool check(const Result<>& outcome) {
    if (!outcome && !failing_) log_warning(concat(subject_, ": ", outcome.error().message));
    failing_ = !outcome;
    return outcome.has_value();
  }

 private:
  std::string_view subject_;
  bool failing_ = false;
};

std::vector<std::string> layers_of_local_names(const NameTable& table) {
  std::set<std::string> layers;
  for (const auto& [id, entry] : table.entries()) {
    if (!entry.local) continue;
    for (std::string& layer : layers_of(*entry.record)) layers.insert(std::move(layer));
  }
  return {layers.begin(), layers.end()};
}

}  // namespace

Housekeeper::Housekeeper(const Charges& charges, std::string node, NodeNote note)
    : charges_(charges), node_(std::move(node)), note_(std::move(note)) {
  claim_local_names();
  claim_writer_ = std::jthread([this](const std::stop_token& stop) { write_claims(stop); });
  tidier_ = std::jthread([this](const std::stop_token& stop) { tidy(stop); });
}

Result<> Housekeeper::catch_up() {
  DSEC_TRY(announce());
  DSEC_TRY(clear_leftovers());
  DSEC_TRY(charges_.claims.write_pending());
  let_go();
  return charges_.claims.remove_released();
}

Result<> Housekeeper::announce() {
  const std::lock_guard lock(announcing_);
  if (announced_) return {};
  const std::string key = concat(nodes_folder, "/", node_);
  const std::string note = json::dump(note_);
  DSEC_ASSIGN(const std::optional<std::string> present, charges_.store.get(key));
  if (present != note) DSEC_TRY(charges_.store.put(key, note, ObjectStore::IfPresent::replace));
  DSEC_TRY(remove_entries(charges_.store, sweeps_folder, node_));
  announced_ = true;
  return {};
}

void Housekeeper::write_claims_now() {
  const std::lock_guard lock(mutex_);
  claims_waiting_ = true;
  wake_.notify_one();
}

void Housekeeper::let_go(double idle_seconds) {
  charges_.pins.drop_idle(idle_seconds);
  const std::lock_guard lock(forgetting_);
  claim_local_names();
  forget_unused(charges_.claims.take_dropped());
  forget_unused(charges_.names.table().take_dropped_layers());
}

void Housekeeper::stop() {
  claim_writer_ = {};
  tidier_ = {};
}

void Housekeeper::write_claims(const std::stop_token& stop) {
  Complaint complaint("cannot tell the store which layers this node uses");
  for (bool written = true;;) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, stop, [&] { return claims_waiting_ || !written; });
    claims_waiting_ = false;
    lock.unlock();
    // Also when stopping, since the sandboxes run on.
    if (stop.stop_requested() && !written) return;
    Result<> outcome = announce();
    if (outcome) outcome = charges_.claims.write_pending();
    written = complaint.check(outcome);
    if (!pause_for(written ? 0 : round_seconds, stop)) return;
  }
}

void Housekeeper::tidy(const std::stop_token& stop) {
  Complaint complaint("cannot tidy up in the store");
  while (pause_for(round_seconds, stop)) {
    let_go(idle_pin_seconds);
    Result<> outcome = charges_.claims.remove_released();
    if (outcome) outcome = clear_leftovers();
    complaint.check(outcome);
  }
}

Result<> Housekeeper::clear_leftovers() {
  const std::lock_guard lock(clearing_);
  if (cleared_ || !adopted_) return {};
  DSEC_TRY(charges_.claims.write_pending());
  DSEC_TRY(charges_.claims.release_leftovers());
  DSEC_TRY(charges_.names.share_local_names());
  DSEC_ASSIGN(std::vector<std::string> cached, charges_.cache.list());
  forget_unused(std::move(cached));
  cleared_ = true;
  return {};
}

// Such names only ever go. The old claim is kept until the new one is in the store.
void Housekeeper::claim_local_names() {
  const size_t count = charges_.names.local_count();
  if (count == local_names_claimed_) return;
  Claim claim;
  if (count > 0) {
    claim = charges_.claims.claim_soon(layers_of_local_names(charges_.names.table()),
                                       new_local_claim_name(node_));
    if (local_names_ && !charges_.claims.write_now(claim)) return;
  }
  local_names_ = std::move(claim);
  local_names_claimed_ = count;
}

void Housekeeper::forget_unused(std::vector<std::string> layers) {
  std::erase_if(layers, [&](const std::string& layer) {
    return charges_.claims.has(layer) || charges_.names.table().has_layer(layer);
  });
  if (layers.empty()) return;
  const Result<> forgotten = charges_.cache.forget(layers);
  if (!forgotten) log_warning("cannot free cached layers: " + forgotten.error().message);
}

}  // namespace dsec::layers
