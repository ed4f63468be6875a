#include "leaks/sweeper/git/repack.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::leaks::git {
namespace {

constexpr uint64_t large_offset_bit = uint64_t{1} << 31;

// Where each object lies in the new pack. 0: it has yet to be written.
struct Place {
  uint64_t offset = 0;
  uint32_t crc = 0;
};
using Places = std::map<Id, Place>;

std::string entry_header(Type type, uint64_t size) {
  std::string header(1, static_cast<char>((static_cast<unsigned>(type) << 4) | (size & 15)));
  for (size >>= 4; size > 0; size >>= 7) {
    header.back() = static_cast<char>(header.back() | 0x80);
    header += static_cast<char>(size & 0x7F);
  }
  return header;
}

std::string offset_number(uint64_t number) {
  std::string bytes(1, static_cast<char>(number & 0x7F));
  while ((number >>= 7) > 0)
    bytes.insert(bytes.begin(), static_cast<char>(0x80 | (--number & 0x7F)));
  return bytes;
}

std::string index_of(const Places& places, std::string_view pack_checksum) {
  std::string index = "\xFFtOc";
  append_big_endian(index, 2, 4);
  std::array<uint64_t, 256> counts{};
  for (const auto& [id, place] : places) ++counts[id.bytes[0]];
  for (uint64_t sum = 0; const uint64_t count : counts) append_big_endian(index, sum += count, 4);
  for (const auto& [id, place] : places) index += id.view(pack_checksum.size());
  for (const auto& [id, place] : places) append_big_endian(index, place.crc, 4);
  std::string large;
  for (const auto& [id, place] : places) {
    const bool is_large = place.offset >= large_offset_bit;
    append_big_endian(index, is_large ? large_offset_bit | (large.size() / 8) : place.offset, 4);
    if (is_large) append_big_endian(large, place.offset, 8);
  }
  index.append(large).append(pack_checksum);
  Checksum sum(pack_checksum.size());
  sum.add(index);
  return index + sum.finish();
}

class PackWriter {
 public:
  PackWriter(Objects& objects, Places places, const std::string& directory)
      : objects_(objects),
        places_(std::move(places)),
        directory_(directory),
        draft_(directory),
        sum_(objects.id_size()) {}

  Result<> write(const std::vector<const Pack*>& packs) {
    std::string header = "PACK";
    append_big_endian(header, 2, 4);
    append_big_endian(header, places_.size(), 4);
    DSEC_TRY(append(header));
    for (const Pack* pack : packs) DSEC_TRY(copy_from(*pack));
    for (auto& [id, place] : places_) {
      if (place.offset == 0) DSEC_TRY(add_whole(place, objects_.read(id)));
    }
    const std::string checksum = sum_.finish();
    const std::string stem = concat(directory_, "/pack-", to_hex(checksum));
    DSEC_TRY(draft_.append(checksum));
    DSEC_TRY(draft_.publish(stem + ".pack"));
    if (objects_.is_partial()) DSEC_TRY(replace_contents(stem + ".promisor", ""));
    return replace_contents(stem + ".idx", index_of(places_, checksum));
  }

 private:
  Result<> copy_from(const Pack& pack) {
    std::vector<std::pair<uint64_t, size_t>> by_offset(pack.count());
    for (size_t index = 0; index < pack.count(); ++index) {
      by_offset[index] = {pack.offset_at(index), index};
    }
    std::ranges::sort(by_offset);
    auto place_of = [&](uint64_t offset) -> Place* {
      const auto entry = std::ranges::lower_bound(by_offset, std::pair(offset, size_t{0}));
      if (entry == by_offset.end() || entry->first != offset) return nullptr;
      const auto found = places_.find(pack.id_at(entry->second));
      return found == places_.end() ? nullptr : &found->second;
    };
    for (size_t at = 0; at < by_offset.size(); ++at) {
      const uint64_t offset = by_offset[at].first;
      Place* const place = place_of(offset);
      if (place == nullptr || place->offset != 0) continue;
      DSEC_ASSIGN(const Pack::Entry entry, pack.entry_at(offset));
      const uint64_t end =
          at + 1 < by_offset.size() ? by_offset[at + 1].first : pack.bytes().size();
      if (end <= entry.data_offset) return invalid_request(quote(pack.stem()) + " is damaged");
      std::string header = entry_header(entry.type, entry.size);
      if (entry.type == Type::delta) {
        const Place* const base = place_of(entry.base_offset);
        if (base == nullptr || base->offset == 0) {
          DSEC_TRY(add_whole(*place, objects_.read(pack, offset)));
          continue;
        }
        header += offset_number(size_ - base->offset);
      }
      DSEC_TRY(
          add(*place, header, pack.bytes().substr(entry.data_offset, end - entry.data_offset)));
    }
    return {};
  }

  Result<> add_whole(Place& place, Result<ObjectPtr> read) {
    DSEC_ASSIGN(const ObjectPtr object, std::move(read));
    if (!object) return invalid_request("the index of a pack is damaged");
    DSEC_ASSIGN(const std::string data, deflated(object->data));
    return add(place, entry_header(object->type, object->data.size()), data);
  }

  Result<> add(Place& place, std::string_view header, std::string_view data) {
    place = {.offset = size_, .crc = add_to_crc(add_to_crc(0, header), data)};
    DSEC_TRY(append(header));
    return append(data);
  }

  Result<> append(std::string_view bytes) {
    sum_.add(bytes);
    size_ += bytes.size();
    return draft_.append(bytes);
  }

  Objects& objects_;
  Places places_;
  std::string directory_;
  Draft draft_;
  Checksum sum_;
  uint64_t size_ = 0;
};

Result<> make_like_parent(const std::string& directory, const std::string& parent) {
  if (exists(directory)) return {};
  struct stat like = {};
  DSEC_TRY(DSEC_SYS("stat " + quote(parent), stat(parent.c_str(), &like)));
  DSEC_TRY(make_dir(AT_FDCWD, directory, like.st_mode & 07777));
  DSEC_TRY(
      DSEC_SYS("chown " + quote(directory), chown(directory.c_str(), like.st_uid, like.st_gid)));
  return {};
}

}  // namespace

Result<> repack(Objects& objects, const Wanted& wanted, const std::vector<const Pack*>& packs) {
  Places places;
  auto take = [&](const Id& id) {
    if (wanted.has(id)) places.try_emplace(id);
  };
  for (const Pack* pack : packs) {
    for (size_t index = 0; index < pack->count(); ++index) take(pack->id_at(index));
  }
  for (const ObjectDirectory& directory : objects.directories()) {
    if (!directory.is_borrowed) continue;
    for (const auto& [id, path] : directory.loose) take(id);
  }
  if (places.empty()) return {};
  const std::string& home = objects.directories().front().path;
  DSEC_TRY(make_like_parent(home + "/pack", home));
  DSEC_TRY(PackWriter(objects, std::move(places), home + "/pack").write(packs));
  objects.drop_cache();
  return {};
}

}  // namespace dsec::leaks::git
