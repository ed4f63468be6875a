#include "leaks/sweeper/git/index.h"

#include <sys/stat.h>

#include <climits>

#include "base/text.h"
#include "leaks/sweeper/files.h"

namespace dsec::leaks::git {
namespace {

constexpr uint64_t extended_flag = 0x4000;
constexpr uint64_t submodule_mode = 0160000;

bool read_entry(Cursor& cursor, uint64_t version, size_t id_size, Index& index) {
  const size_t before = cursor.rest().size();
  cursor.take(24);  // times, device and inode
  const uint64_t mode = cursor.big_endian(4);
  cursor.take(12);  // owner and size
  const Id id = Id::from_bytes(cursor.take(id_size));
  if ((cursor.big_endian(2) & extended_flag) != 0) cursor.take(2);
  std::string path;
  if (version == 4) {
    if (!index.paths.empty()) path = index.paths.back();
    path.resize(path.size() - std::min<uint64_t>(path.size(), cursor.offset_number()));
  }
  path += cursor.until('\0');
  if (version < 4) cursor.take((8 - ((before - cursor.rest().size()) % 8)) % 8);
  if (S_ISDIR(mode)) index.trees.push_back(id);
  if (S_ISREG(mode) || S_ISLNK(mode)) index.blobs.push_back(id);
  if (mode == submodule_mode) index.submodules.emplace_back(path, id);
  index.paths.push_back(std::move(path));
  return !cursor.failed() && index.paths.back().size() < PATH_MAX;
}

void read_cached_trees(Cursor cursor, size_t id_size, Index& index) {
  while (!cursor.rest().empty()) {
    cursor.until('\0');
    const bool is_valid = !cursor.until('\n').starts_with('-');
    if (is_valid) index.trees.push_back(Id::from_bytes(cursor.take(id_size)));
  }
}

// The sides of conflicts that have been resolved, which `git fsck` asks for.
void read_resolved_conflicts(Cursor cursor, size_t id_size, Index& index) {
  while (!cursor.rest().empty()) {
    cursor.until('\0');
    int sides = 0;
    for (int stage = 0; stage < 3; ++stage) sides += cursor.until('\0') == "0" ? 0 : 1;
    while (sides-- > 0) index.blobs.push_back(Id::from_bytes(cursor.take(id_size)));
  }
}

}  // namespace

Result<Index> Index::read(const std::string& path, size_t id_size) {
  DSEC_ASSIGN(const std::string bytes, read_whole(path));
  Index index;
  if (bytes.empty()) return index;
  Cursor cursor(bytes);
  const bool is_index = cursor.take(4) == "DIRC";
  const uint64_t version = cursor.big_endian(4);
  bool is_sound = is_index && version >= 2 && version <= 4;
  for (uint64_t count = cursor.big_endian(4); is_sound && count > 0; --count) {
    is_sound = read_entry(cursor, version, id_size, index);
  }
  while (is_sound && cursor.rest().size() > id_size) {
    const std::string_view name = cursor.take(4);
    const Cursor extension(cursor.take(cursor.big_endian(4)));
    if (name == "TREE") read_cached_trees(extension, id_size, index);
    if (name == "REUC") read_resolved_conflicts(extension, id_size, index);
    if (name == "link") {
      return invalid_request(
          "its index is split, which `git update-index --no-split-index` undoes");
    }
  }
  if (!is_sound || cursor.failed()) return invalid_request(quote(path) + " is damaged");
  return index;
}

}  // namespace dsec::leaks::git
