#include "guest/transfer/unpack.h"

#include <linux/openat2.h>

#include <array>

#include "base/file.h"
#include "base/text.h"
#include "guest/transfer/directory.h"
#include "guest/transfer/file_error.h"
#include "guest/transfer/paths.h"

namespace dsec::guest {
namespace {

Failure refused(const TarEntry& entry, std::string_view why) {
  return invalid_request(concat("the tar entry ", quote(entry.name), " ", why));
}

// `name` with no "." and no extra slashes.
Result<std::string> path_beneath_root(const TarEntry& entry, std::string_view name) {
  if (name.starts_with('/')) return refused(entry, "climbs out of the target: an absolute path");
  std::string path;
  int depth = 0;
  for (const std::string_view part : split(name, '/')) {
    if (part.empty() || part == ".") continue;
    if (part == "..") return refused(entry, "climbs out of the target with '..'");
    if (++depth > max_tree_depth) {
      return refused(entry, concat("is over ", max_tree_depth, " directories deep"));
    }
    path = child_of(path, part);
  }
  return path;
}

class Unpacker {
 public:
  Unpacker(TarReader& tar, int stage, Owner owner) : tar_(tar), stage_(stage), owner_(owner) {}

  Result<> add(const TarEntry& entry, const std::string& path) {
    if (entry.type == TarType::directory) {
      directories_[path] = {entry.mode, entry.modified, stated_owner(entry)};
      if (!path.empty()) DSEC_TRY(make_directories(path, entry.mode | S_IRWXU));
      return {};
    }
    if (path.empty()) return refused(entry, "names the target itself, which is a directory");
    DSEC_ASSIGN(const Fd dir, make_directories(parent_of(path), 0755));
    const std::string name = last_name_of(path);
    auto made = make(entry, dir.get(), name);
    if (!failed_with(made, EEXIST)) return made;
    // Of two entries with one name, the later counts.
    if (entry.type == TarType::hard_link && entry.link == entry.name) return {};
    DSEC_TRY(DSEC_SYS("unlink", unlinkat(dir.get(), name.c_str(), 0)));
    return make(entry, dir.get(), name);
  }

  PendingDirectories take_directories() { return std::move(directories_); }

 private:
  std::optional<Owner> stated_owner(const TarEntry& entry) const {
    return tar_.is_exact() ? std::optional(Owner{entry.uid, entry.gid}) : std::nullopt;
  }

  // Fails with ELOOP on a link, which only the archive can have put there.
  Result<Fd> enter(const std::string& path) const {
    return open_resolved(stage_, path, O_PATH | O_DIRECTORY, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
  }

  Result<Fd> make_directories(const std::string& path, mode_t mode) {
    auto existing = enter(path);
    if (!failed_with(existing, ENOENT) || path == ".") return existing;
    DSEC_ASSIGN(const Fd parent, make_directories(parent_of(path), 0755));
    const std::string name = last_name_of(path);
    DSEC_TRY(DSEC_SYS("mkdir", mkdirat(parent.get(), name.c_str(), mode)));
    DSEC_TRY(give_away(parent.get(), name, owner_));
    return enter(path);
  }

  static Result<int> give_away(int dir, const std::string& name, Owner owner) {
    return DSEC_SYS("chown",
                    fchownat(dir, name.c_str(), owner.uid, owner.gid, AT_SYMLINK_NOFOLLOW));
  }

  Result<> make(const TarEntry& entry, int dir, const std::string& name) {
    Fd file;
    switch (entry.type) {
      case TarType::file: {
        DSEC_ASSIGN(file, open_path(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0600));
        DSEC_TRY(write_content(file.get()));
        break;
      }
      case TarType::symlink:
        DSEC_TRY(DSEC_SYS("symlink", symlinkat(entry.link.c_str(), dir, name.c_str())));
        break;
      case TarType::fifo:
        DSEC_TRY(DSEC_SYS("mkfifo", mkfifoat(dir, name.c_str(), entry.mode & 0777)));
        break;
      case TarType::hard_link:
        return make_hard_link(entry, dir, name);
      case TarType::gnu_sparse_file:
        return refused(entry, "is stored sparse; pack it without --sparse");
      default:
        return refused(entry, "is not a file, a directory, a link or a FIFO");
    }
    DSEC_TRY(give_away(dir, name, stated_owner(entry).value_or(owner_)));
    if (file.is_open()) DSEC_TRY(DSEC_SYS("chmod", fchmod(file.get(), entry.mode)));
    const std::array times = {entry.modified, entry.modified};
    DSEC_TRY(DSEC_SYS("utimens", utimensat(dir, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW)));
    return {};
  }

  Result<> write_content(int file) {
    for (;;) {
      DSEC_ASSIGN(const std::string_view bytes, tar_.read_content());
      if (bytes.empty()) return {};
      DSEC_TRY(write_all(file, bytes));
    }
  }

  Result<> make_hard_link(const TarEntry& entry, int dir, const std::string& name) const {
    DSEC_ASSIGN(const std::string target, path_beneath_root(entry, entry.link));
    auto link = [&]() -> Result<int> {
      DSEC_ASSIGN(const Fd target_dir, enter(parent_of(target)));
      const std::string target_name = last_name_of(target);
      return DSEC_SYS("link", linkat(target_dir.get(), target_name.c_str(), dir, name.c_str(), 0));
    };
    const auto linked = link();
    if (failed_with(linked, ENOENT) || failed_with(linked, EPERM)) {
      return refused(entry, concat("links to ", quote(entry.link), ", which is no earlier file"));
    }
    DSEC_TRY(linked);
    return {};
  }

  TarReader& tar_;
  int stage_;
  Owner owner_;
  PendingDirectories directories_;
};

}  // namespace

Result<PendingDirectories> unpack(TarReader& tar, int stage, const std::string& shown,
                                  Owner owner) {
  Unpacker unpacker(tar, stage, owner);
  for (;;) {
    DSEC_ASSIGN(const std::optional<TarEntry> entry, tar.next());
    if (!entry) return unpacker.take_directories();
    DSEC_ASSIGN(const std::string path, path_beneath_root(*entry, entry->name));
    auto added = unpacker.add(*entry, path);
    if (failed_with(added, ELOOP)) {
      return refused(*entry, "goes through a symbolic link in the archive, and could climb out");
    }
    DSEC_TRY(on_file("write", child_of(shown, path), std::move(added)));
  }
}

}  // namespace dsec::guest
