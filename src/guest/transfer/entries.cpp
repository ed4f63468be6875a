#include "guest/transfer/entries.h"

#include <algorithm>

#include "base/text.h"
#include "guest/transfer/directory.h"
#include "guest/transfer/file_error.h"
#include "guest/transfer/paths.h"
#include "guest/transfer/trees.h"

namespace dsec::guest {
namespace {

// A listing is one frame, built in the sandbox's memory.
constexpr size_t max_listing_size = 64 * MiB;
constexpr size_t listed_entry_overhead = 256;

FileKind kind_of(mode_t mode) {
  if (S_ISREG(mode)) return FileKind::file;
  if (S_ISDIR(mode)) return FileKind::directory;
  return S_ISLNK(mode) ? FileKind::symlink : FileKind::other;
}

Result<FileInfo> describe(int dir, const std::string& name) {
  DSEC_ASSIGN(const struct stat status, status_at(dir, name));
  const timespec modified = status.st_mtim;
  FileInfo info = {.name = {name},
                   .kind = kind_of(status.st_mode),
                   .size = status.st_size,
                   .mode = status.st_mode & 07777,
                   .uid = status.st_uid,
                   .gid = status.st_gid,
                   .modified_at = static_cast<double>(modified.tv_sec) +
                                  (static_cast<double>(modified.tv_nsec) / 1e9)};
  if (info.kind == FileKind::symlink) {
    auto target = link_target(dir, name);
    // Links in /proc can be seen and yet not be read.
    if (failed_with(target, EIO)) DSEC_TRY(target);
    info.link_target.data = std::move(target).value_or("");
  }
  return info;
}

// "/", "." and ".." name a directory but no entry that could be taken away.
Result<Place> locate_entry(std::string_view verb, const std::string& path) {
  DSEC_ASSIGN(Place place, on_file(verb, path, locate(AT_FDCWD, path)));
  if (place.name == "." || place.name == "..") return file_failure(verb, path, EINVAL);
  return place;
}

}  // namespace

Result<FileInfo> stat_entry(const FileRequest& request) {
  const std::string& path = request.path;
  DSEC_ASSIGN(const Fd file, on_file("stat", path, open_path(AT_FDCWD, path, O_PATH | O_NOFOLLOW)));
  DSEC_ASSIGN(FileInfo info, on_file("stat", path, describe(file.get(), "")));
  info.name.data = path == "/" ? path : last_name_of(path);
  return info;
}

Result<Listing<FileInfo>> list_entries(const FileRequest& request) {
  const std::string& path = request.path;
  DSEC_ASSIGN(const Fd dir, on_file("list", path, enter_dir(AT_FDCWD, path)));
  DSEC_ASSIGN(Directory directory, on_file("list", path, Directory::open(dir.get(), ".")));
  Listing<FileInfo> listing;
  size_t size = 0;
  auto add = [&](const std::string& name) -> Result<> {
    auto info = describe(dir.get(), name);
    if (failed_with(info, ENOENT)) return {};
    DSEC_TRY(info);
    size += listed_entry_overhead + name.size() + info->link_target.data.size();
    if (size > max_listing_size) {
      return invalid_request(
          concat("cannot list ", quote(path), ": it has over ", listing.items.size(), " entries"));
    }
    listing.items.push_back(std::move(*info));
    return {};
  };
  DSEC_TRY(on_file("list", path, directory.for_each(add)));
  std::ranges::sort(listing.items, {},
                    [](const FileInfo& info) { return std::string_view(info.name.data); });
  return listing;
}

Result<> move_entry(const FileRequest& request) {
  if (request.destination.empty()) return invalid_request("destination is empty");
  DSEC_ASSIGN(const Place from, locate_entry("move", request.path));
  DSEC_ASSIGN(const Place to, locate_entry("move to", request.destination));
  auto moved = move_tree(from.dir.get(), from.name, to.dir.get(), to.name, request.path);
  if (!moved) moved.error().message += concat(" (destination ", quote(request.destination), ")");
  return moved;
}

Result<> remove_entry(const FileRequest& request) {
  const std::string& path = request.path;
  DSEC_ASSIGN(const Place place, locate_entry("remove", path));
  if (request.recursive) return remove_tree(place.dir.get(), place.name, path);
  DSEC_ASSIGN(const struct stat status,
              on_file("remove", path, status_at(place.dir.get(), place.name)));
  const int flags = S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0;
  DSEC_TRY(DSEC_FILE_SYS("remove", path, unlinkat(place.dir.get(), place.name.c_str(), flags)));
  return {};
}

}  // namespace dsec::guest
