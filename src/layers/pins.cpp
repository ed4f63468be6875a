#include "layers/pins.h"

#include <algorithm>

#include "base/text.h"
#include "json/json.h"

namespace dsec::layers {
namespace {

constexpr std::string_view key_prefix = "layers/pins/";

// Several creates may wait for one fetch, each until its own deadline.
constexpr double longest_fetch_seconds = 600;

struct Saved {
  ImageRecord record;
  std::string claim;

  static void fields(auto& self, auto&& visit) {
    visit("record", self.record);
    visit("claim", self.claim);
  }
};

std::string key_of(const std::string& project, const std::string& digest, Role role) {
  return concat(key_prefix, project, " ", digest, role == Role::base ? " base" : " part");
}

std::vector<std::string> digests_to_claim(const ImageRecord& record) {
  std::vector<std::string> digests = layers_of(record);
  digests.push_back(record.info.digest);
  return digests;
}

}  // namespace

Pins::Reserved Pins::reserve(const RecordPtr& record, Role role) {
  std::string key = key_of(record->project, record->info.digest, role);
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[key];
  entry.used_at = Clock::now();
  if (entry.pin) return {.pin = entry.pin};
  if (!entry.record) {
    entry.record = record;
    entry.claim = claims_->claim_soon(digests_to_claim(*record));
  }
  return {.key = std::move(key), .token = entry.token};
}

Result<Pin> Pins::open(const std::string& key, Role role) {
  return open(key, role, after_seconds(longest_fetch_seconds));
}

Result<Pin> Pins::open_cached(const std::string& key, Role role) {
  return open(key, role, Clock::now());
}

Result<Pin> Pins::open(const std::string& key, Role role, Deadline deadline) {
  std::unique_lock lock(mutex_);
  const Entry entry = entries_.at(key);
  lock.unlock();
  if (entry.pin) return entry.pin;

  const ImageInfo& info = entry.record->info;
  auto layers = cache_->hold(info.digest, stack_of(*entry.record, role), deadline);
  if (!layers) return with_context(std::move(layers.error()), "image " + quote(info.name));
  DSEC_TRY(save(key, entry));
  lock.lock();
  // The first stands, since its copies are what tells that the image is in use.
  Pin& pin = entries_.at(key).pin;
  if (!pin) pin = std::make_shared<const PinnedImage>(info, std::move(*layers), entry.record);
  return pin;
}

Pin Pins::adopt(const std::string& project, const std::string& digest, Role role,
                const RecordPtr& named) {
  const std::string key = key_of(project, digest, role);
  {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    if (found != entries_.end() && found->second.adopted) return found->second.adopted;
  }
  const std::string text = metadata_->get(key).value_or(std::nullopt).value_or("");
  const Saved saved = json::parse<Saved>(text, json::Unknown::ignore).value_or(Saved());
  const RecordPtr record =
      check_record(saved.record) ? std::make_shared<const ImageRecord>(saved.record) : named;
  if (!record) return nullptr;
  const Entry entry = {.record = record,
                       .claim = claims_->claim_soon(digests_to_claim(*record), saved.claim),
                       .adopted = std::make_shared<const PinnedImage>(
                           record->info, cache_->hold_again(stack_of(*record, role)), record),
                       .used_at = Clock::now()};
  if (saved.claim.empty()) best_effort(save(key, entry));
  const std::lock_guard lock(mutex_);
  entries_[key] = entry;
  return entry.adopted;
}

Result<> Pins::finish_adoption() {
  const std::lock_guard turn(saving_);
  DSEC_ASSIGN(std::vector<meta::Entry> saved, metadata_->scan(key_prefix));
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(saved, [&](const meta::Entry& one) { return entries_.contains(one.key); });
  }
  for (const meta::Entry& one : saved) DSEC_TRY(metadata_->erase(one.key));
  return {};
}

void Pins::drop_idle(double seconds) {
  const std::lock_guard turn(saving_);
  std::map<std::string, Entry> dropped;  // outside the lock, since releasing a layer may block
  {
    const std::lock_guard lock(mutex_);
    for (auto at = entries_.begin(); at != entries_.end();) {
      Entry& entry = (at++)->second;
      if (std::max({entry.token.use_count(), entry.pin.use_count(), entry.adopted.use_count()}) >
          1) {
        entry.used_at = Clock::now();
      } else if (seconds_since(entry.used_at) >= seconds) {
        dropped.insert(entries_.extract(std::prev(at)));
      }
    }
  }
  for (const auto& [key, entry] : dropped) best_effort(metadata_->erase(key));
}

Result<> Pins::save(const std::string& key, const Entry& entry) {
  const std::lock_guard turn(saving_);
  return metadata_->put(key, json::dump(Saved{*entry.record, *entry.claim}));
}

}  // namespace dsec::layers
