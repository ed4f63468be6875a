#pragma once

#include <map>
#include <mutex>

#include "layers/cache/server/trouble_file.h"

namespace dsec::layers {

// The layer server's side of the trouble file. Safe from any thread.
class TroubleLog {
 public:
  explicit TroubleLog(std::shared_ptr<TroubleFile> file) : file_(std::move(file)) {}

  // Records what was lost with the last layer server. From then on this one counts as alive for
  // as long as the calling thread is.
  Result<> take_over();

  // Gives the number by which the other two know it. ENFILE if there are `most_lazy_mounts`.
  Result<size_t> mount_opened(const std::string& layer);
  // Sandboxes made after that time have another mount.
  void mount_superseded(size_t mount, double time);
  void mount_closed(size_t mount);

  // In pairs, which may overlap.
  void stall_began(const std::string& layer);
  void stall_ended(const std::string& layer);

  void note_outage(const std::string& layer, double since, std::string_view why);
  void note_failure(const std::string& layer, std::string_view why);

 private:
  struct Stall {
    size_t reads = 0;
    StallHistory::Entry* entry = nullptr;
  };

  void condense_stalls();

  std::shared_ptr<TroubleFile> file_;
  std::mutex mutex_;
  std::map<uint64_t, Stall> stalls_;
};

}  // namespace dsec::layers
