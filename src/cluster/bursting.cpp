#include "cluster/bursting.h"

#include "base/text.h"
#include "cluster/hashing.h"
#include "http/target.h"

namespace dsec::cluster {
namespace {

// A name that moves takes this long to do so in any case.
constexpr double verdict_seconds = 1;

struct Digest {
  std::string digest;

  static void fields(auto& self, auto&& visit) { visit("digest", self.digest); }
};

}  // namespace

Task<bool> Bursting::is_synced(const Origin& origin, const std::string& image, Peer& regular,
                               Peer& burst) {
  const std::string subject = concat(burst.id(), " ", origin.caller.project, " ", image);
  std::unique_lock lock(mutex_);
  if (Clock::now() >= verdicts_stale_at_) {
    verdicts_.clear();
    verdicts_stale_at_ = after_seconds(verdict_seconds);
  }
  if (const auto known = verdicts_.find(subject); known != verdicts_.end()) co_return known->second;
  lock.unlock();
  const http::Target target = {.segments = {"v1", "images", image}};
  const Question question = {"GET", http::format_target(target), origin.authorization};
  const Result<Digest> there = co_await burst.fetch<Digest>(question);
  Result<Digest> here = there;
  if (there) here = co_await regular.fetch<Digest>(question);
  lock.lock();
  co_return verdicts_[subject] = here && here->digest == there->digest;
}

Task<bool> Bursting::should_spill(const Origin& origin, const SandboxSpec& spec,
                                  const Needs& needs) {
  if (spec.backend != BackendKind::container || spec.gpus) co_return false;
  const uint64_t affinity = hash_of({spec.container_image});
  Needs in_burst_pool = needs;
  in_burst_pool.burst = true;
  const PeerPtr burst = fleet_.favourite(in_burst_pool, affinity);
  if (!burst || fleet_.use(needs) <= threshold_) co_return false;
  const Result<PeerPtr> regular = fleet_.steward(origin.caller.project);
  if (!regular) co_return false;
  std::vector<std::string> images = spec.toolkits;
  images.push_back(spec.container_image);
  if (spec.workspace) images.push_back(*spec.workspace);
  for (const std::string& image : images) {
    const bool is_there = co_await is_synced(origin, image, **regular, *burst);
    if (!is_there) co_return false;
  }
  co_return true;
}

}  // namespace dsec::cluster
