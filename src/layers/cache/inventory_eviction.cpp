#include <sys/statvfs.h>

#include <algorithm>

#include "layers/cache/inventory.h"

namespace dsec::layers {
namespace {

// The server looks for idle mounts of removed copies every second.
constexpr double unmount_seconds = 3;

constexpr double barren_seconds = 1;

struct Disk {
  uint64_t size = 0;  // 0 if it states none
  uint64_t free = 0;

  // Left for sandboxes and records. It is above the point at which an import stops.
  uint64_t reserve() const { return size == 0 ? 0 : std::clamp(size / 20, 320 * MiB, 8 * GiB); }
};

Disk disk_under(const std::string& dir) {
  struct statvfs status{};
  if (statvfs(dir.c_str(), &status) != 0) return {};
  return {status.f_blocks * status.f_frsize, status.f_bavail * status.f_frsize};
}

uint64_t excess(uint64_t amount, uint64_t bound) { return amount - std::min(amount, bound); }

}  // namespace

// A layer that no one holds, or one chunk of a layer in use.
struct Inventory::Victim {
  double used_at = 0;
  uint64_t bytes = 0;
  std::string digest;
  std::shared_ptr<PartialCopy> partial;
  size_t chunk = 0;
};

void Inventory::set_limit(int64_t bytes) {
  const uint64_t disk_size = disk_under(dir_).size;
  const uint64_t share = disk_size == 0 ? UINT64_MAX : disk_size / 2;
  limit_ = bytes > 0 ? static_cast<uint64_t>(bytes) : share;
}

bool Inventory::keep_chunk(PartialCopy& copy, size_t index, std::string_view bytes) {
  if (Clock::now() < barren_until_.load() && !has_room(bytes.size())) return false;
  if (!make_room(bytes.size()) || !copy.write(index, bytes)) return false;
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(copy.digest());
  if (entry != entries_.end()) recount(entry->second);
  return true;
}

bool Inventory::has_room(uint64_t bytes) const {
  const Disk disk = disk_under(dir_);
  return used_ + bytes <= limit_ && (disk.size == 0 || disk.free >= disk.reserve() + bytes);
}

bool Inventory::make_room(uint64_t bytes) {
  if (has_room(bytes)) return true;
  const std::lock_guard evicting(room_mutex_);
  const uint64_t lacking = shortage(bytes);
  if (lacking == 0) return true;
  // Some more, so that the next chunk does not start the search again. It is a share of what is
  // held, since a full disk can keep that far below the limit.
  const uint64_t slack = std::min({used_ / 16, limit_ / 16, 256 * MiB});
  uint64_t freed = 0;
  for (const Victim& victim : victims()) {
    // A layer that is larger than the slack is not given up for it.
    if (freed >= lacking && freed + victim.bytes > lacking + slack) return true;
    freed += evict(victim);
  }
  if (freed < lacking + slack) barren_until_ = after_seconds(barren_seconds);
  return freed >= lacking;
}

uint64_t Inventory::shortage(uint64_t wanted) {
  if (Clock::now() > freed_by_) freeing_ = 0;
  const Disk disk = disk_under(dir_);
  const uint64_t on_disk =
      disk.size == 0 ? 0 : excess(disk.reserve() + wanted, disk.free + freeing_);
  return std::max(on_disk, excess(used_ + wanted, limit_));
}

std::vector<Inventory::Victim> Inventory::victims() {
  std::vector<Victim> found;
  std::vector<std::shared_ptr<PartialCopy>> in_use;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [digest, entry] : entries_) {
      if (!holds_.contains(digest)) {
        found.push_back({entry.used_at, entry.bytes, digest});
      } else if (entry.held) {
        in_use.push_back(entry.held);
      }
    }
  }
  // There may be millions, and every create needs the lock.
  for (const std::shared_ptr<PartialCopy>& copy : in_use) {
    for (const PartialCopy::Cached& chunk : copy->cached()) {
      found.push_back(
          {.used_at = chunk.used_at, .bytes = chunk_size, .partial = copy, .chunk = chunk.index});
    }
  }
  std::ranges::sort(found, {}, &Victim::used_at);
  return found;
}

uint64_t Inventory::evict(const Victim& victim) {
  const uint64_t punched = victim.partial ? victim.partial->evict(victim.chunk) : 0;
  Trash trash;
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(victim.partial ? victim.partial->digest() : victim.digest);
  if (entry == entries_.end()) return 0;
  if (victim.partial) {
    recount(entry->second);
    return punched;
  }
  if (holds_.contains(victim.digest)) return 0;
  const uint64_t bytes = entry->second.bytes;
  remove(victim.digest, trash);
  if (freeing_ == 0) freed_by_ = after_seconds(unmount_seconds);
  freeing_ += bytes;
  return bytes;
}

void Inventory::recount(Entry& entry) {
  const std::shared_ptr<PartialCopy> partial = entry.opened.lock();
  if (!partial) return;
  const uint64_t bytes = partial->bytes_on_disk();
  used_ += bytes - std::exchange(entry.bytes, bytes);
}

}  // namespace dsec::layers
