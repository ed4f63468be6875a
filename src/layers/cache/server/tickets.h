#pragma once

#include <mutex>

#include "base/random.h"
#include "base/text.h"
#include "layers/cache/server/protocol.h"

namespace dsec::layers {

// What this server holds, and how much of that the layer server has yet to hear. No call blocks.
class Tickets {
 public:
  std::string add(std::span<const std::string> layers) {
    const std::lock_guard lock(mutex_);
    std::string ticket = concat(server_, ++count_);
    holds_[ticket].assign(layers.begin(), layers.end());
    return ticket;
  }

  void release(const std::string& ticket) {
    const std::lock_guard lock(mutex_);
    holds_.erase(ticket);
    released_.push_back(ticket);
  }

  void finish_adoption() {
    const std::lock_guard lock(mutex_);
    has_adopted_ = tell_all_ = true;
  }

  void tell_all() {
    const std::lock_guard lock(mutex_);
    tell_all_ = true;
  }

  // Nothing if there is no news.
  std::optional<protocol::Request> take_news() {
    const std::lock_guard lock(mutex_);
    if (!tell_all_ && released_.empty()) return std::nullopt;
    protocol::Request news = {.verb = protocol::Verb::change};
    news.released.swap(released_);
    if (!std::exchange(tell_all_, false)) return news;
    news.holds = holds_;
    if (has_adopted_) news.only_of = server_;
    return news;
  }

  void put_back(const protocol::Request& news) {
    const std::lock_guard lock(mutex_);
    released_.insert(released_.end(), news.released.begin(), news.released.end());
    tell_all_ = true;
  }

 private:
  const std::string server_ = random_hex(16) + "-";
  std::mutex mutex_;
  uint64_t count_ = 0;
  protocol::Holds holds_;
  std::vector<std::string> released_;
  bool tell_all_ = false;
  bool has_adopted_ = false;
};

}  // namespace dsec::layers
