#pragma once

#include <deque>
#include <mutex>

#include "base/random.h"
#include "base/units.h"
#include "cluster/protocol.h"

namespace dsec::cluster {

// What a node's reports add to its load. Safe from any thread.
class Reporter {
 public:
  // By `image_mark`.
  void note_started(int64_t image);
  Report report_on(NodeLoad load, const Probe& probe);

 private:
  std::string run_ = random_hex(8);
  std::mutex mutex_;
  std::deque<int64_t> images_;  // the last of those given
  int64_t images_given_ = 0;
  std::map<std::string, Deadline> watchers_;  // until when each counts
};

}  // namespace dsec::cluster
