#pragma once

#include "cluster/key_record.h"

namespace dsec::cluster {

// Says which creates spill to a burst pool. For any event loop.
class Bursting {
 public:
  Bursting(const Settings& settings, Fleet& fleet)
      : threshold_(settings.burst_above), fleet_(fleet) {}

  // If it is a plain container, the other nodes that it could have are over the threshold, and the
  // burst pool's store has the same images by the same names.
  Task<bool> should_spill(const Origin& origin, const SandboxSpec& spec, const Needs& needs);

 private:
  Task<bool> is_synced(const Origin& origin, const std::string& image, Peer& regular, Peer& burst);

  double threshold_;
  Fleet& fleet_;
  std::mutex mutex_;
  std::map<std::string, bool> verdicts_;
  Deadline verdicts_stale_at_;
};

}  // namespace dsec::cluster
