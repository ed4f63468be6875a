#include "layers/cache/server/profiles.h"

#include "base/log.h"
#include "base/text.h"
#include "json/json.h"
#include "layers/digest.h"
#include "layers/store/keys.h"

namespace dsec::layers {
namespace {

constexpr double recording_seconds = 30;
constexpr double quiet_seconds = 0.5;
constexpr size_t most_reads = 512;
constexpr size_t most_bytes = 64 * KiB;

using Reads = std::vector<std::pair<std::string, size_t>>;

struct Profile {
  int64_t format = 1;
  std::vector<std::string> layers;
  std::vector<std::vector<int64_t>> chunks;  // a place in `layers`, and a chunk of its data

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("layers", self.layers);
    visit("chunks", self.chunks);
  }
};

std::string encode(const Reads& reads) {
  Profile profile;
  for (const auto& [layer, chunk] : reads) {
    const int64_t place = std::ranges::find(profile.layers, layer) - profile.layers.begin();
    if (std::cmp_equal(place, profile.layers.size())) profile.layers.push_back(layer);
    profile.chunks.push_back({place, static_cast<int64_t>(chunk)});
  }
  return json::dump(profile);
}

// Leaves out whatever makes no sense.
Reads decode(std::string_view text) {
  Reads reads;
  const auto profile = json::parse<Profile>(text, json::Unknown::ignore);
  if (!profile || profile->format != 1) return reads;
  for (const std::vector<int64_t>& pair : profile->chunks) {
    if (reads.size() == most_reads) break;
    if (pair.size() != 2 || pair[0] < 0 || pair[1] < 0) continue;
    if (std::cmp_less(pair[0], profile->layers.size()) && is_digest(profile->layers[pair[0]])) {
      reads.emplace_back(profile->layers[pair[0]], pair[1]);
    }
  }
  return reads;
}

Result<Reads> fetch_profile(ObjectStore& store, const std::string& image) {
  DSEC_ASSIGN(const auto object, store.open(profile_key(image)));
  if (!object) return Reads();
  DSEC_ASSIGN(const std::string text, object->read(0, most_bytes));
  return decode(text);
}

}  // namespace

void Profiles::begin(const std::string& image, const std::vector<Fetcher::Layer>& layers,
                     const std::set<std::string>& cold) {
  if (layers.empty() || !is_digest(image)) return;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Recording>& recording = recordings_[image];
  if (recording && cold.empty()) return;
  if (!recording) recording = std::make_shared<Recording>();
  recording->layers.insert(cold.begin(), cold.end());
  workers_.post([this, image, recording, layers] { load(image, recording, layers); });
}

void Profiles::note_read(const std::string& layer, size_t chunk) {
  const Read read = {layer, chunk};
  const std::lock_guard lock(mutex_);
  for (const auto& [image, recording] : recordings_) {
    if (recording->reads.size() == most_reads || !recording->layers.contains(layer)) continue;
    if (std::ranges::count(recording->reads, read) > 0) continue;
    recording->reads.push_back(read);
    recording->last_read = Clock::now();
  }
}

void Profiles::load(const std::string& image, const std::shared_ptr<Recording>& recording,
                    const std::vector<Fetcher::Layer>& layers) {
  Result<Reads> reads = fetch_profile(*link_.store(), image);
  if (!reads) return;
  // More would evict its own beginning.
  const size_t most = std::min(reads->size(), inventory_.limit() / chunk_size / 2);
  std::vector<size_t> run;
  for (size_t place = 0; place < most; ++place) {
    const auto& [digest, chunk] = (*reads)[place];
    const auto layer = std::ranges::find(layers, digest, &PartialCopy::digest);
    if (layer == layers.end()) continue;
    if (chunk < (*layer)->blob().chunks.size()) run.push_back(chunk);
    if (place + 1 < most && (*reads)[place + 1].first == digest) continue;
    fetcher_.prefetch(*layer, run, Fetcher::Reason::profile);
    run.clear();
  }
  const std::lock_guard lock(mutex_);
  if (!recording->stored) recording->stored = std::move(*reads);
}

void Profiles::store_changes() {
  const std::lock_guard lock(mutex_);
  std::erase_if(recordings_, [&](const auto& entry) {
    const auto& [image, recording] = entry;
    const bool is_over = seconds_since(recording->began) > recording_seconds;
    const bool has_paused = recording->reads.size() > recording->reads_considered &&
                            seconds_since(recording->last_read) > quiet_seconds;
    if ((is_over || has_paused) && !recording->is_storing) store(image, recording, is_over);
    return is_over;
  });
}

// Reads are added to the stored profile, since tasks differ. So that it does not only grow, what it
// has of the recorded layers is replaced if that was mostly of no use.
void Profiles::store(const std::string& image, const std::shared_ptr<Recording>& recording,
                     bool is_over) {
  if (!recording->stored || recording->reads.empty()) return;
  const Reads& before = *recording->stored;
  recording->reads_considered = recording->reads.size();
  auto is_recorded = [&](const Read& read) { return recording->layers.contains(read.first); };
  Reads after = before;
  if (is_over && 2 * std::ssize(recording->reads) < std::ranges::count_if(before, is_recorded)) {
    std::erase_if(after, is_recorded);
  }
  for (const Read& read : recording->reads) {
    if (after.size() < most_reads && std::ranges::count(after, read) == 0) after.push_back(read);
  }
  if (after == before) return;
  recording->is_storing = true;
  workers_.post([this, image, recording, after] {
    const Result<> put =
        link_.store()->put(profile_key(image), encode(after), ObjectStore::IfPresent::replace);
    if (!put) log_warning(concat("cannot store the profile of ", image, ": ", put.error().message));
    const std::lock_guard lock(mutex_);
    recording->is_storing = false;
    if (put) recording->stored = after;
  });
}

}  // namespace dsec::layers
