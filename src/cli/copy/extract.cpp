#include "cli/copy/extract.h"

#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "base/defer.h"
#include "base/file.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::cli {
namespace {

namespace fs = std::filesystem;
using Kind = DownloadEntry::Kind;

struct Place {
  Fd dir;
  std::string name;
};

class Extractor {
 public:
  Extractor(DownloadReader& download, SignalGuard& signals)
      : download_(download), signals_(signals) {}

  Result<> put_single_file(const DownloadEntry& entry, const Place& place) {
    return publish(place, [&](const std::string& draft) -> Result<> {
      DSEC_TRY(make(entry, place.dir.get(), draft));
      DSEC_ASSIGN(const auto more, download_.next());
      if (more) return platform_fault("the download is damaged: it goes on after its one file");
      return {};
    });
  }

  Result<> put_tree(const DownloadEntry& top, const Place& place, bool is_new) {
    DSEC_ASSIGN(root_, open_at(place.dir.get(), place.name, O_PATH | O_DIRECTORY | O_NOFOLLOW));
    if (is_new) new_directories_.push_back(top);
    for (;;) {
      DSEC_ASSIGN(const std::optional<DownloadEntry> entry, download_.next());
      if (!entry) break;
      const Result<> added = add(*entry);
      if (!added) return with_context(added.error(), quote(entry->name));
    }
    // Children first, since a parent's mode may shut the way to them.
    for (const DownloadEntry& entry : std::views::reverse(new_directories_)) {
      DSEC_ASSIGN(const Fd dir, open_beneath(entry.name, O_RDONLY));
      DSEC_TRY(set_attributes(dir, entry));
    }
    return {};
  }

 private:
  Result<Fd> open_beneath(const std::string& path, int flags) const {
    return open_resolved(root_.get(), path, flags | O_DIRECTORY,
                         RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
  }

  Result<Place> locate(std::string_view name) const {
    while (name.ends_with('/')) name.remove_suffix(1);
    const fs::path path(name);
    if (path.empty() || path.is_absolute() || std::ranges::count(path, fs::path("..")) > 0) {
      return invalid_request("refused, since it climbs out of the target");
    }
    auto dir = open_beneath("." / path.parent_path(), O_PATH);
    if (failed_with(dir, ELOOP)) return invalid_request("refused, since it goes through a link");
    if (!dir) return Failure(dir.error());
    return Place{std::move(*dir), path.filename()};
  }

  Result<> add(const DownloadEntry& entry) {
    DSEC_ASSIGN(const Place place, locate(entry.name));
    const int dir = place.dir.get();
    if (entry.kind != Kind::directory) {
      return publish(place, [&](const std::string& draft) { return make(entry, dir, draft); });
    }
    const auto made = DSEC_SYS("mkdir", mkdirat(dir, place.name.c_str(), 0700));
    if (failed_with(made, EEXIST)) {
      if (open_beneath(entry.name, O_PATH)) return {};
      return invalid_request("a directory cannot replace a file or a link");
    }
    DSEC_TRY(made);
    new_directories_.push_back(entry);
    return {};
  }

  // A rename replaces a link that is in the way, where an open would follow it.
  Result<> publish(const Place& place, const std::function<Result<>(const std::string&)>& make) {
    const int dir = place.dir.get();
    const std::string draft = ".dsec-" + random_hex(16);
    auto discard = [&] { unlinkat(dir, draft.c_str(), 0); };
    const auto discard_on_exit = signals_.before_exit(discard);
    // Also after a rename, which does nothing if both names are links to one file.
    const Defer discard_at_end(discard);
    DSEC_TRY(make(draft));
    DSEC_TRY(DSEC_SYS("replace", renameat(dir, draft.c_str(), dir, place.name.c_str())));
    return {};
  }

  Result<> make(const DownloadEntry& entry, int dir, const std::string& name) {
    if (entry.kind == Kind::file) {
      constexpr int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
      DSEC_ASSIGN(const Fd file, DSEC_SYS_FD("create", openat(dir, name.c_str(), flags, 0600)));
      DSEC_TRY(download_.copy_content(file.get()));
      return set_attributes(file, entry);
    }
    if (entry.kind == Kind::symlink) {
      const std::array times = {entry.modified, entry.modified};
      DSEC_TRY(DSEC_SYS("symlink", symlinkat(entry.link.c_str(), dir, name.c_str())));
      DSEC_TRY(
          DSEC_SYS("utimens", utimensat(dir, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW)));
      return {};
    }
    if (entry.kind != Kind::hard_link)
      return invalid_request("refused, since it is a special file");
    DSEC_ASSIGN(const Place first, locate(entry.link));
    DSEC_TRY(DSEC_SYS("link", linkat(first.dir.get(), first.name.c_str(), dir, name.c_str(), 0)));
    return {};
  }

  static Result<> set_attributes(const Fd& file, const DownloadEntry& entry) {
    const std::array times = {entry.modified, entry.modified};
    DSEC_TRY(DSEC_SYS("chmod", fchmod(file.get(), entry.mode)));
    DSEC_TRY(DSEC_SYS("utimens", futimens(file.get(), times.data())));
    return {};
  }

  DownloadReader& download_;
  SignalGuard& signals_;
  Fd root_;
  std::vector<DownloadEntry> new_directories_;
};

Result<> extract_at(DownloadReader& download, const fs::path& target, SignalGuard& signals) {
  DSEC_ASSIGN(std::optional<DownloadEntry> top, download.next());
  if (!top || (top->kind != Kind::file && top->kind != Kind::directory)) {
    return platform_fault("the download is damaged: it starts with neither a file nor a directory");
  }
  top->name = ".";
  const fs::path path = target.has_filename() ? target : target.parent_path();
  Place place = {.name = path.filename()};
  DSEC_ASSIGN(place.dir, open_at(AT_FDCWD, path.has_parent_path() ? path.parent_path() : ".",
                                 O_PATH | O_DIRECTORY));
  std::error_code ignored;
  const fs::file_status existing = fs::symlink_status(path, ignored);
  const bool is_new = !fs::exists(existing);
  Extractor extractor(download, signals);
  if (top->kind == Kind::file) {
    if (!target.has_filename()) return invalid_request("there is no such directory");
    if (!is_new && !fs::is_regular_file(existing)) {
      return invalid_request("it exists, and is not a regular file");
    }
    return extractor.put_single_file(*top, place);
  }
  if (!is_new && !fs::is_directory(existing)) {
    return invalid_request("it exists, and is not a directory");
  }
  if (is_new) DSEC_TRY(DSEC_SYS("mkdir", mkdirat(place.dir.get(), place.name.c_str(), 0700)));
  Result<> extracted = extractor.put_tree(*top, place, is_new);
  if (!extracted && is_new) fs::remove_all(path, ignored);
  return extracted;
}

}  // namespace

Result<> extract(DownloadReader& download, const fs::path& target, SignalGuard& signals) {
  const Result<> extracted = extract_at(download, target, signals);
  if (!extracted)
    return with_context(extracted.error(), "cannot copy to " + quote(target.native()));
  return {};
}

}  // namespace dsec::cli
