#pragma once

#include "layers/cache/server/supervisor.h"
#include "layers/cache/server/tickets.h"

namespace dsec::layers {

// The layers of one image, held in the layer server for as long as this exists.
class ServedHold : public std::enable_shared_from_this<ServedHold> {
 public:
  ServedHold(std::shared_ptr<Supervisor> supervisor, std::shared_ptr<Tickets> tickets,
             std::string image, std::span<const std::string> layers);
  ServedHold(const ServedHold&) = delete;
  ServedHold& operator=(const ServedHold&) = delete;
  ~ServedHold() { tickets_->release(ticket_); }

  // Has the layer server make them mountable. Otherwise that is left to the first mount.
  Result<> load(Deadline deadline);
  // Each keeps this alive.
  std::vector<LocalCopy> copies();

 private:
  Result<MountSource> locate(size_t index);
  std::optional<MountSource> source_in(const std::shared_ptr<const Supervisor::Run>& run,
                                       size_t index);

  const std::shared_ptr<Supervisor> supervisor_;
  const std::shared_ptr<Tickets> tickets_;
  const std::string image_;
  const std::vector<std::string> layers_;
  const std::string ticket_;
  std::mutex mutex_;
  protocol::Reply loaded_;
};

}  // namespace dsec::layers
