#include "layers/names/name_table.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "layers/digest.h"

namespace dsec::layers {
namespace {

constexpr size_t most_sharers_named = 20;

std::vector<std::string> digests_in(const ImageRecord& record) {
  std::vector<std::string> digests = layers_of(record);
  digests.push_back(record.info.digest);
  return digests;
}

}  // namespace

// A project's name may hold a slash, but an image's cannot hold a space.
std::string name_id(const std::string& project, const std::string& full_name) {
  return hex_of(digest_of(concat(project, " ", full_name)));
}

std::optional<NameTable::Entry> NameTable::get(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return std::nullopt;
  return found->second;
}

void NameTable::set(const std::string& id, Entry entry) {
  const std::lock_guard lock(mutex_);
  const auto old = entries_.find(id);
  if (old == entries_.end() || old->second.record != entry.record) {
    unindex(id);
    for (const std::string& digest : digests_in(*entry.record)) {
      by_digest_[digest].insert(entry.record.get());
    }
  }
  entries_[id] = std::move(entry);
}

void NameTable::erase(const std::string& id) {
  const std::lock_guard lock(mutex_);
  unindex(id);
  entries_.erase(id);
}

std::map<std::string, NameTable::Entry> NameTable::entries() const {
  const std::lock_guard lock(mutex_);
  return entries_;
}

std::vector<ImageInfo> NameTable::list(const std::string& project) const {
  // Copied outside the lock, which every create takes.
  std::vector<ImageInfo> infos;
  for (const auto& [id, entry] : entries()) {
    const ImageRecord& record = *entry.record;
    if (record.project != project || record.info.name.starts_with(build_cache_prefix)) continue;
    infos.push_back(record.info);
  }
  std::ranges::sort(infos, {}, &ImageInfo::name);
  return infos;
}

std::vector<std::string> NameTable::ids_of_image(const std::string& project,
                                                 const std::string& digest) const {
  std::set<std::string> names;
  {
    const std::lock_guard lock(mutex_);
    const auto found = by_digest_.find(digest);
    if (found == by_digest_.end()) return {};
    for (const ImageRecord* record : found->second) {
      if (record->project == project && record->info.digest == digest) {
        names.insert(record->info.name);
      }
    }
  }
  std::vector<std::string> ordered(names.begin(), names.end());
  std::ranges::stable_partition(
      ordered, [](const std::string& name) { return !name.starts_with(build_cache_prefix); });
  for (std::string& name : ordered) name = name_id(project, name);
  return ordered;
}

bool NameTable::has_layer(const std::string& digest) const {
  const std::lock_guard lock(mutex_);
  return by_digest_.contains(digest);
}

void NameTable::note_sharing(const std::string& project, ImageInfo& info) const {
  for (LayerInfo& layer : info.layers) {
    std::set<std::string_view> first;
    const std::lock_guard lock(mutex_);
    const auto found = by_digest_.find(layer.digest);
    if (found == by_digest_.end()) continue;
    for (const ImageRecord* other : found->second) {
      const std::string& name = other->info.name;
      if (other->project != project || name == info.name) continue;
      if (name.starts_with(build_cache_prefix)) continue;
      ++layer.shared_count;
      first.insert(name);
      if (first.size() > most_sharers_named) first.erase(std::prev(first.end()));
    }
    layer.shared_with.assign(first.begin(), first.end());
  }
}

std::vector<std::string> NameTable::take_dropped_layers() {
  const std::lock_guard lock(mutex_);
  const std::set<std::string> dropped = std::exchange(dropped_layers_, {});
  return {dropped.begin(), dropped.end()};
}

void NameTable::unindex(const std::string& id) {
  const auto entry = entries_.find(id);
  if (entry == entries_.end()) return;
  const ImageRecord& record = *entry->second.record;
  for (const std::string& digest : digests_in(record)) {
    const auto users = by_digest_.find(digest);
    if (users == by_digest_.end()) continue;
    users->second.erase(&record);
    if (!users->second.empty()) continue;
    by_digest_.erase(users);
    if (digest != record.info.digest) dropped_layers_.insert(digest);
  }
}

}  // namespace dsec::layers
