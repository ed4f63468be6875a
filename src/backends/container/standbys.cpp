#include "backends/container/standbys.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/syscall.h"
#include "base/text.h"
#include "wire/frame.h"

namespace dsec::backends {
namespace {

constexpr double kept_seconds = 10;
constexpr size_t most_seen = 1024;
// A guest's socket takes this much at once.
constexpr size_t most_config_bytes = 64 * KiB;
// It reads /etc/passwd, and a standby is not worth waiting for the store.
constexpr int configure_timeout_ms = 1000;

// A layer's name means the same mount for as long as the recipe holds it.
std::string key_of(const std::string& project, const Recipe& recipe,
                   const std::string& guest_config) {
  const jail::Limits& limits = recipe.limits;
  return wire::encode(std::vector<std::string>{
      project, jail::lower_dirs(recipe.layers), wire::encode(recipe.order),
      wire::encode(recipe.access), guest_config, wire::encode(limits.cpu_cores),
      concat(recipe.disk_mb, " ", limits.memory_bytes, " ", limits.pids, " ",
             static_cast<int>(limits.cpu_class))});
}

bool is_readable(const Fd& fd, int timeout_ms) {
  pollfd request = {.fd = fd.get(), .events = POLLIN};
  return poll(&request, 1, timeout_ms) != 0;
}

Result<> configure(const Fd& guest, const std::string& config) {
  wire::Framer framer;
  const std::string frame = framer.header_for(wire::FrameType::configure, config.size()) + config;
  DSEC_ASSIGN(const size_t sent, DSEC_SYS("configure a guest", send(guest.get(), frame.data(),
                                                                    frame.size(), MSG_NOSIGNAL)));
  std::string reply(wire::header_size, '\0');
  if (sent != frame.size() || !is_readable(guest, configure_timeout_ms) ||
      recv(guest.get(), reply.data(), reply.size(), 0) != std::ssize(reply))
    return platform_fault("the guest did not answer");
  DSEC_ASSIGN(const wire::FrameHeader header, framer.accept_header(reply));
  return header.type == wire::FrameType::ok ? Result<>() : platform_fault("the guest refused");
}

bool has_lost_a_layer(const Recipe& recipe) {
  return std::ranges::any_of(recipe.layers.images, [](const jail::LayerMounts::Held& layer) {
    return access(layer->witness.c_str(), F_OK) != 0;
  });
}

}  // namespace

Standbys::Standbys(Cells& cells, CellPool& pool, events::Journal journal, size_t most_kinds)
    : cells_(cells),
      pool_(pool),
      journal_(std::move(journal)),
      most_kinds_(most_kinds),
      maker_([this](const std::stop_token& stop) { keep_making(stop); }) {}

// The creates of one burst do not count, since no standby could have been made between them.
bool Standbys::keeps_coming(const std::string& key) {
  if (last_seen_.size() >= most_seen) last_seen_.clear();
  const auto seen = last_seen_.try_emplace(std::hash<std::string>()(key), Clock::now()).first;
  const double gap = seconds_since(std::exchange(seen->second, Clock::now()));
  return gap >= quiet_seconds && gap < kept_seconds;
}

// Its guest may have been killed, and an event says that its gateway has.
bool Standbys::is_sound(const Standby& standby) const {
  const auto events = journal_.counts(standby.cell);
  return events && events->empty() && !is_readable(standby.guest, 0);
}

std::optional<std::string> Standbys::take(const Launch& launch, const Recipe& recipe) {
  if (most_kinds_ == 0) return std::nullopt;
  std::string config = wire::encode(launch.guest);
  // A workdir may lie in a host's directory, and a snapshot serves a single request.
  const bool is_plain = launch.gpus.is_empty() && launch.mounts.empty() &&
                        recipe.layers.snapshots.empty() && config.size() <= most_config_bytes;
  std::string key = is_plain ? key_of(launch.project, recipe, config) : "";

  const std::lock_guard lock(mutex_);
  quiet_at_ = after_seconds(quiet_seconds);
  if (!is_plain) return std::nullopt;
  const auto found = kinds_.find(key);
  if (found == kinds_.end()) {
    // None gives way to another, or kinds that take turns would waste a cell for each create.
    if (!keeps_coming(key) || kinds_.size() == most_kinds_) return std::nullopt;
    kinds_.emplace(std::move(key), Kind{recipe, std::move(config), Clock::now()});
    needed_.notify_one();
    return std::nullopt;
  }
  Kind& kind = found->second;
  kind.asked_at = Clock::now();
  kind.needs_standby = true;
  std::optional<Standby> standby = std::exchange(kind.standby, std::nullopt);
  if (!standby) return std::nullopt;
  if (!is_sound(*standby)) {
    unwanted_.push_back(std::move(*standby));
    return std::nullopt;
  }
  pool_.end_loan();
  return std::move(standby->cell);
}

void Standbys::keep_making(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (needed_.wait(lock, stop, [this] { return !kinds_.empty(); }) && !stop.stop_requested()) {
    const auto needy =
        std::ranges::find_if(kinds_, [](const auto& each) { return each.second.needs_standby; });
    if (needy == kinds_.end() || Clock::now() < quiet_at_) {
      // It looks for itself, since waking it would slow the create that takes a standby.
      needed_.wait_until(lock, stop, after_seconds(quiet_seconds), [] { return false; });
      continue;
    }
    const std::string key = needy->first;
    const Recipe recipe = needy->second.recipe;
    const std::string config = needy->second.guest_config;
    lock.unlock();
    Result<Standby> made = make(recipe, config);
    pool_.refill();
    lock.lock();
    // After a failure the next create of the kind meets the cause, and asks again.
    const auto kind = kinds_.find(key);
    if (kind != kinds_.end()) kind->second.needs_standby = false;
    if (made && kind != kinds_.end()) {
      kind->second.standby = std::move(*made);
    } else if (made) {
      unwanted_.push_back(std::move(*made));
    }
  }
}

Result<Standbys::Standby> Standbys::make(const Recipe& recipe, const std::string& guest_config) {
  const std::optional<PreparedCell> cell = pool_.lend();
  if (!cell) return overloaded("no cell is prepared");
  Standby standby = {cell->name};
  Defer undo([&] { discard(standby); });
  DSEC_TRY(cells_.launch(*cell, recipe));
  DSEC_ASSIGN(standby.guest, cells_.open_guest(cell->name));
  DSEC_ASSIGN(const Fd link, cells_.sockets().connect(cell->name));
  DSEC_TRY(configure(link, guest_config));
  undo.cancel();
  return standby;
}

void Standbys::discard(const Standby& standby) {
  best_effort(cells_.remove(standby.cell));
  pool_.end_loan();
  pool_.refill();
}

void Standbys::forget_if(const std::function<bool(const Kind&)>& is_outdated) {
  std::unique_lock lock(mutex_);
  std::vector<Standby> unwanted = std::exchange(unwanted_, {});
  for (auto kind = kinds_.begin(); kind != kinds_.end();) {
    if (!is_outdated(kind->second)) {
      ++kind;
      continue;
    }
    if (kind->second.standby) unwanted.push_back(std::move(*kind->second.standby));
    kind = kinds_.erase(kind);
  }
  lock.unlock();
  for (const Standby& standby : unwanted) discard(standby);
}

void Standbys::tidy() {
  forget_if([](const Kind& kind) {
    return seconds_since(kind.asked_at) > kept_seconds || has_lost_a_layer(kind.recipe);
  });
}

void Standbys::drain() {
  maker_.request_stop();
  if (maker_.joinable()) maker_.join();
  forget_if([](const Kind&) { return true; });
}

}  // namespace dsec::backends
