#include "leaks/sweeper/git/objects.h"

#include "base/text.h"
#include "leaks/rules/words.h"

namespace dsec::leaks::git {
namespace {

constexpr size_t most_directories = 64;
constexpr size_t longest_delta_chain = 10'000;  // git makes none over 4,095
constexpr size_t cache_size = 32 * MiB;
constexpr size_t cache_entry_overhead = 160;

Result<ObjectPtr> read_loose(const std::string& path) {
  DSEC_ASSIGN(const Mapping file, Mapping::of(path));
  DSEC_ASSIGN(std::string text, inflated(file.bytes(), 2 * file.bytes().size()));
  Cursor cursor(text);
  constexpr auto names = std::to_array<std::string_view>({"commit", "tree", "blob", "tag"});
  const auto* const name = std::ranges::find(names, cursor.until(' '));
  const auto size = parse_number<size_t>(cursor.until('\0'));
  if (name == names.end() || size != cursor.rest().size()) {
    return invalid_request(quote(path) + " is damaged");
  }
  text.erase(0, text.size() - *size);
  return std::make_shared<Object>(
      Object{static_cast<Type>(1 + (name - names.begin())), std::move(text)});
}

}  // namespace

Result<> Objects::open(const std::string& path, size_t id_size) {
  id_size_ = id_size;
  directories_.push_back({.path = path});
  for (size_t index = 0; index < directories_.size(); ++index) {
    ObjectDirectory& directory = directories_[index];
    DSEC_TRY(scan(directory));
    DSEC_ASSIGN(const std::string lenders, read_whole(directory.path + "/info/alternates", MiB));
    for (const std::string_view line : split(lenders, '\n')) {
      if (line.empty() || line.starts_with('#')) continue;
      const std::optional<std::string> lender = real_path(directory.path, line);
      if (!lender || std::ranges::count(directories_, *lender, &ObjectDirectory::path) > 0)
        continue;
      if (directories_.size() == most_directories) return invalid_request("too many alternates");
      directories_.push_back({.path = *lender, .is_borrowed = true});
    }
  }
  return {};
}

Result<> Objects::scan(ObjectDirectory& directory) {
  DSEC_ASSIGN(const std::vector<DirectoryEntry> entries, list_directory(directory.path));
  for (const DirectoryEntry& entry : entries) {
    const bool is_fanout = entry.name.size() == 2 && parse_number<uint8_t>(entry.name, 16);
    if (!is_fanout && !is_one_of(entry.name, "info pack")) {
      if (!entry.name.ends_with(".lock")) directory.strays.push_back(entry.path);
      continue;
    }
    if (is_link(entry.path)) return invalid_request(quote(entry.path) + " is a symbolic link");
    if (!is_fanout) continue;
    DSEC_ASSIGN(const std::vector<DirectoryEntry> files, list_directory(entry.path));
    for (const DirectoryEntry& file : files) {
      if (const std::optional<Id> id = Id::from_hex(entry.name + file.name)) {
        directory.loose[*id] = file.path;
      } else {
        directory.strays.push_back(file.path);
      }
    }
  }
  for (const char* name : {"commit-graph", "commit-graphs", "packs"}) {
    directory.caches.push_back(concat(directory.path, "/info/", name));
  }
  return scan_packs(directory);
}

Result<> Objects::scan_packs(ObjectDirectory& directory) {
  DSEC_ASSIGN(const std::vector<DirectoryEntry> files, list_directory(directory.path + "/pack"));
  for (const DirectoryEntry& file : files) {
    const std::string stem = file.path.substr(0, file.path.rfind('.'));
    if (file.name.starts_with("multi-pack-index")) {
      directory.caches.push_back(file.path);
    } else if (!file.name.contains('.') || !exists(stem + ".idx") || !exists(stem + ".pack")) {
      directory.strays.push_back(file.path);
    } else {
      directory.pack_files.push_back(file.path);
      is_partial_ = is_partial_ || file.name.ends_with(".promisor");
      if (!file.name.ends_with(".pack")) continue;
      DSEC_ASSIGN(directory.packs.emplace_back(), Pack::open(stem, id_size_));
    }
  }
  return {};
}

bool Objects::has(const Id& id) const {
  return std::ranges::any_of(directories_, [&](const ObjectDirectory& directory) {
    auto holds = [&](const Pack& pack) { return pack.offset_of(id).has_value(); };
    return directory.loose.contains(id) || std::ranges::any_of(directory.packs, holds);
  });
}

Result<ObjectPtr> Objects::read(const Id& id) {
  for (const ObjectDirectory& directory : directories_) {
    for (const Pack& pack : directory.packs) {
      if (const auto offset = pack.offset_of(id)) return read(pack, *offset);
    }
    const auto loose = directory.loose.find(id);
    if (loose != directory.loose.end()) return read_loose(loose->second);
  }
  return nullptr;
}

Result<ObjectPtr> Objects::read(const Pack& pack, uint64_t offset) {
  std::vector<std::pair<uint64_t, Pack::Entry>> chain;
  ObjectPtr object;
  while (!(object = recall({&pack, offset}))) {
    DSEC_ASSIGN(const Pack::Entry entry, pack.entry_at(offset));
    chain.emplace_back(offset, entry);
    if (entry.type != Type::delta) break;
    if (chain.size() > longest_delta_chain) return invalid_request("a chain of deltas has no end");
    offset = entry.base_offset;
  }
  for (; !chain.empty(); chain.pop_back()) {
    const auto& [place, entry] = chain.back();
    DSEC_ASSIGN(std::string data, pack.inflate(entry));
    if (object) {
      DSEC_ASSIGN(data, apply_delta(object->data, data));
    }
    object = std::make_shared<Object>(Object{object ? object->type : entry.type, std::move(data)});
    remember({&pack, place}, object);
  }
  return object;
}

ObjectPtr Objects::recall(const Cache::key_type& place) {
  if (const auto found = recent_.find(place); found != recent_.end()) return found->second;
  const auto old = older_.extract(place);
  if (old.empty()) return nullptr;
  remember(place, old.mapped());
  return old.mapped();
}

void Objects::remember(const Cache::key_type& place, const ObjectPtr& object) {
  if (recent_size_ > cache_size) {
    older_ = std::exchange(recent_, {});
    recent_size_ = 0;
  }
  recent_size_ += object->data.size() + cache_entry_overhead;
  recent_[place] = object;
}

void Objects::drop_cache() {
  recent_.clear();
  older_.clear();
  recent_size_ = 0;
}

}  // namespace dsec::leaks::git
