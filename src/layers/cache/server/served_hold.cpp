#include "layers/cache/server/served_hold.h"

#include "base/file.h"
#include "layers/cache/folder.h"

namespace dsec::layers {
namespace {

// For a caller with no deadline. The layer server gives up on a silent store long before.
constexpr double longest_load_seconds = 86'400;

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

ServedHold::ServedHold(std::shared_ptr<Supervisor> supervisor, std::shared_ptr<Tickets> tickets,
                       std::string image, std::span<const std::string> layers)
    : supervisor_(std::move(supervisor)),
      tickets_(std::move(tickets)),
      image_(std::move(image)),
      layers_(layers.begin(), layers.end()),
      ticket_(tickets_->add(layers)) {}

Result<> ServedHold::load(Deadline deadline) {
  const double left = std::chrono::duration<double>(deadline - Clock::now()).count();
  DSEC_ASSIGN(protocol::Reply reply,
              supervisor_->call({.verb = protocol::Verb::hold,
                                 .holds = {{ticket_, layers_}},
                                 .image = image_,
                                 .layers = layers_,
                                 .seconds = std::clamp(left, 0.0, longest_load_seconds)}));
  const std::lock_guard lock(mutex_);
  loaded_ = std::move(reply);
  return {};
}

std::vector<LocalCopy> ServedHold::copies() {
  const std::lock_guard lock(mutex_);
  std::vector<LocalCopy> held;
  for (size_t index = 0; index < layers_.size(); ++index) {
    LocalLayer layer = {.digest = layers_[index]};
    layer.locate = [self = shared_from_this(), index] { return self->locate(index); };
    if (index < loaded_.places.size() && loaded_.places[index].whole) {
      const Folder folder = {loaded_.places[index].folder};
      layer.metadata_path = folder.metadata();
      if (loaded_.places[index].has_data) layer.data_path = folder.data();
    }
    held.push_back(std::make_shared<const LocalLayer>(std::move(layer)));
  }
  return held;
}

Result<MountSource> ServedHold::locate(size_t index) {
  for (int loads = 0;; ++loads) {
    DSEC_ASSIGN(const auto run, supervisor_->current());
    if (std::optional<MountSource> source = source_in(run, index)) return std::move(*source);
    if (loads == 3) return platform_fault("the cache does not keep layer " + layers_[index]);
    DSEC_TRY(load(never));
  }
}

std::optional<MountSource> ServedHold::source_in(const std::shared_ptr<const Supervisor::Run>& run,
                                                 size_t index) {
  std::unique_lock lock(mutex_);
  if (loaded_.generation != run->generation) return std::nullopt;
  const protocol::Place place = loaded_.places.at(index);
  lock.unlock();
  const std::string& digest = layers_[index];
  const Folder folder = {place.folder};
  if (!place.whole) {
    // It may be whole by now, but only the layer server can say so: its holes would read as zeros.
    if (!exists(folder.manifest(digest))) return std::nullopt;
    // The key is new with each layer server, whose predecessor's mounts are dead.
    return MountSource{.key = concat(folder.name(), "-", run->generation),
                       .metadata_path = folder.metadata(),
                       .data_path = concat(path_of(run->root.get()), "/", folder.name()),
                       .witness = folder.manifest(digest),
                       .keep = run,
                       .is_lazy = true};
  }
  if (!exists(folder.metadata()) || (place.has_data && !exists(folder.data()))) return std::nullopt;
  return MountSource{digest, folder.metadata(), place.has_data ? folder.data() : "",
                     folder.metadata()};
}

}  // namespace dsec::layers
