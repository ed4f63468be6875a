#include "cluster/member/reporter.h"

#include "cluster/holders.h"

namespace dsec::cluster {
namespace {

constexpr double probes_missed_by_a_dead_watcher = 3;

}  // namespace

void Reporter::note_started(int64_t image) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(images_, image) != images_.end()) return;
  images_.push_back(image);
  ++images_given_;
  if (images_.size() > images_held_by_a_node) images_.pop_front();
}

Report Reporter::report_on(NodeLoad load, const Probe& probe) {
  const std::lock_guard lock(mutex_);
  std::erase_if(watchers_, [](const auto& each) { return each.second < Clock::now(); });
  watchers_[probe.watcher] = after_seconds(probes_missed_by_a_dead_watcher * probe.watch_seconds);
  const int64_t news = std::clamp<int64_t>(
      images_given_ - (probe.run == run_ ? probe.images_given : 0), 0, std::ssize(images_));
  return {.load = std::move(load),
          .watchers = std::ssize(watchers_),
          .run = run_,
          .images = {images_.end() - news, images_.end()},
          .images_given = images_given_};
}

}  // namespace dsec::cluster
