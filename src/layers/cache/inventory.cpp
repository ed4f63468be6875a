#include "layers/cache/inventory.h"

#include <sys/stat.h>

#include <cstdio>

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::layers {
namespace {

constexpr double stamp_every_seconds = 60;

bool has_bytes(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && status.st_size > 0;
}

bool is_gone(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_size == 0 : errno == ENOENT;
}

}  // namespace

Result<> Inventory::recover() {
  DSEC_ASSIGN(const std::vector<FoundCopy> copies, find_copies(dir_));
  Trash trash;
  const std::lock_guard lock(mutex_);
  for (const FoundCopy& found : copies) {
    if (entries_.contains(found.digest) && !found.whole) {
      trash.add(found.folder);
      continue;
    }
    put(found.digest,
        {.folder = found.folder,
         .whole = found.whole,
         .sealed = found.whole,
         .has_data = has_bytes(found.folder.data()),
         .bytes = found.folder.bytes_on_disk(),
         .used_at = found.used_at,
         .stamped_at = found.used_at},
        trash);
  }
  return {};
}

void Inventory::hold(std::span<const std::string> layers) {
  const std::lock_guard lock(mutex_);
  for (const std::string& digest : layers) {
    ++holds_[digest];
    const auto entry = entries_.find(digest);
    if (entry != entries_.end()) entry->second.held = entry->second.opened.lock();
  }
}

void Inventory::release(std::span<const std::string> layers) {
  const std::lock_guard lock(mutex_);
  for (const std::string& digest : layers) {
    if (--holds_.at(digest) > 0) continue;
    holds_.erase(digest);
    if (forgotten_.contains(digest)) ticker_.wake();
    const auto entry = entries_.find(digest);
    if (entry == entries_.end()) continue;
    entry->second.used_at = unix_seconds();
    entry->second.held.reset();
  }
}

std::optional<Copy> Inventory::find(const std::string& digest) {
  Trash trash;
  const std::lock_guard lock(mutex_);
  forgotten_.erase(digest);
  const auto found = entries_.find(digest);
  if (found == entries_.end()) return std::nullopt;
  Entry& entry = found->second;
  if (is_gone(entry.folder.metadata()) || (entry.has_data && is_gone(entry.folder.data())) ||
      (!entry.whole && is_gone(entry.folder.manifest(digest)))) {  // removed by hand
    remove(digest, trash);
    return std::nullopt;
  }
  entry.used_at = unix_seconds();
  if (entry.used_at - entry.stamped_at > stamp_every_seconds) {
    entry.stamped_at = entry.used_at;
    utimensat(AT_FDCWD, entry.folder.path.c_str(), nullptr, 0);
  }
  return Copy{digest, entry.folder, entry.whole, entry.has_data,
              entry.whole ? nullptr : entry.opened.lock()};
}

std::vector<std::string> Inventory::list() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> digests;
  for (const auto& [digest, entry] : entries_) digests.push_back(digest);
  return digests;
}

Result<> Inventory::add_whole(const Folder& draft, const std::string& digest) {
  const double now = unix_seconds();
  Entry entry = {.folder = Folder::fresh(dir_),
                 .whole = true,
                 .has_data = has_bytes(draft.data()),
                 .bytes = draft.bytes_on_disk(),
                 .used_at = now,
                 .stamped_at = now};
  {
    Trash trash;
    const std::lock_guard lock(mutex_);
    forgotten_.erase(digest);
    // It would push out everything else, and then go itself.
    if (entry.bytes > limit_ && !holds_.contains(digest)) return {};
    const auto other = entries_.find(digest);
    if (other != entries_.end() && (other->second.whole || other->second.held)) return {};
    DSEC_TRY(DSEC_SYS("rename", rename(draft.path.c_str(), entry.folder.path.c_str())));
    put(digest, std::move(entry), trash);
  }
  make_room(0);
  ticker_.wake();
  return {};
}

void Inventory::add_partial(const std::shared_ptr<PartialCopy>& copy) {
  Trash trash;
  const std::lock_guard lock(mutex_);
  const std::string& digest = copy->digest();
  const auto other = entries_.find(digest);
  if (other != entries_.end() && (other->second.whole || !other->second.opened.expired())) {
    if (other->second.folder.path != copy->folder().path) trash.add(copy->folder());
    return;
  }
  const double now = unix_seconds();
  put(digest,
      {.folder = copy->folder(),
       .bytes = copy->bytes_on_disk(),
       .used_at = now,
       .stamped_at = now,
       .opened = copy,
       .held = holds_.contains(digest) ? copy : nullptr},
      trash);
}

void Inventory::discard(const Copy& copy) {
  Trash trash;
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(copy.digest);
  if (entry == entries_.end() || entry->second.folder.path != copy.folder.path) return;
  remove(copy.digest, trash);
}

void Inventory::forget(std::span<const std::string> layers) {
  {
    const std::lock_guard lock(mutex_);
    forgotten_.insert(layers.begin(), layers.end());
  }
  remove_forgotten();
}

void Inventory::remove_forgotten() {
  // So that `forget` does not return while another thread is still at its folders.
  const std::lock_guard removing(room_mutex_);
  Trash trash;
  const std::lock_guard lock(mutex_);
  std::erase_if(forgotten_, [&](const std::string& digest) {
    if (holds_.contains(digest)) return false;
    remove(digest, trash);
    return true;
  });
}

void Inventory::tend() {
  const std::lock_guard tending(tend_mutex_);
  remove_forgotten();
  make_room(0);
  std::vector<Copy> unsettled;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [digest, entry] : entries_) {
      std::shared_ptr<PartialCopy> partial = entry.opened.lock();
      if (!partial && (entry.sealed || !entry.whole)) continue;
      unsettled.push_back({digest, entry.folder, entry.whole, entry.has_data, std::move(partial)});
    }
  }
  for (const Copy& copy : unsettled) {
    if (copy.partial) copy.partial->drop_pages();
    const bool to_seal = copy.partial ? !copy.whole && copy.partial->freeze_if_whole() : copy.whole;
    if (to_seal) seal(copy.digest, copy.folder);
  }
}

void Inventory::seal(const std::string& digest, const Folder& folder) {
  const Result<> synced = folder.sync();
  Trash trash;
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(digest);
  if (found == entries_.end() || found->second.folder.path != folder.path) return;
  if (!synced) {
    log_warning(concat("cannot sync ", quote(folder.path), ": ", synced.error().message));
    remove(digest, trash);
    return;
  }
  best_effort(folder.seal(digest));
  const bool has_no_manifest = unlink(folder.manifest(digest).c_str()) == 0 || errno == ENOENT;
  found->second.whole = found->second.sealed = has_no_manifest;
  const std::shared_ptr<PartialCopy> partial = found->second.opened.lock();
  if (partial && has_no_manifest) partial->note_sealed();
}

void Inventory::put(const std::string& digest, Entry entry, Trash& trash) {
  const auto old = entries_.find(digest);
  if (old != entries_.end() && old->second.folder.path == entry.folder.path) {
    used_ -= old->second.bytes;
  } else {
    remove(digest, trash);
  }
  used_ += entry.bytes;
  entries_[digest] = std::move(entry);
}

// Whatever has the files mounted or open goes on reading them.
void Inventory::remove(const std::string& digest, Trash& trash) {
  const auto gone = entries_.extract(digest);
  if (!gone) return;
  if (const auto partial = gone.mapped().opened.lock()) partial->retire();
  used_ -= gone.mapped().bytes;
  trash.add(gone.mapped().folder);
}

}  // namespace dsec::layers
