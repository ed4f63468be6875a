#include "dockerfile/box_files.h"

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "dockerfile/files/glob.h"
#include "dockerfile/files/read_tar.h"
#include "dockerfile/files/write_tar.h"
#include "dockerfile/syntax/source_text.h"

namespace dsec::dockerfile {
namespace {

constexpr size_t max_table_size = MiB;
constexpr size_t max_matches = 100'000;

class TarSource final : public ByteSource {
 public:
  TarSource(WorkerPool& workers, const std::vector<Placed>& files)
      : workers_(workers), writer_(files) {}

  Task<Result<size_t>> read(std::span<char> buffer) override {
    auto fill = [&] { return writer_.read(buffer); };
    co_return co_await workers_.run(fill);
  }

 private:
  WorkerPool& workers_;
  TarWriter writer_;
};

Task<Result<std::string>> read_table(const Box& box, std::string path) {
  const FileRequest request = {.path = std::move(path)};
  const Result<std::unique_ptr<ByteSource>> file =
      co_await box.sandboxes.read_file(box.caller, box.id, request);
  if (!file && file.error().code == ErrorCode::not_found) co_return "";
  if (!file) co_return Failure(file.error());
  std::string text(max_table_size, '\0');
  size_t filled = 0;
  for (size_t count = 1; count > 0 && filled < text.size(); filled += count) {
    const std::span<char> room = std::span(text).subspan(filled);
    DSEC_CO_ASSIGN(count, co_await (*file)->read(room));
  }
  text.resize(filled);
  co_return text;
}

Task<Result<std::vector<std::string>>> matches_in(const Box& box, const std::string& pattern) {
  std::vector<std::string> paths = {""};
  for (const std::string_view part : split(pattern, '/')) {
    DSEC_CO_ASSIGN(const Glob glob, Glob::parse(part));
    const std::vector<std::string> parents = std::exchange(paths, {});
    Tally tally;
    for (const std::string& parent : parents) {
      const FileRequest request = {.path = "/" + parent};
      DSEC_CO_ASSIGN(const Destination place, co_await locate(box, request.path));
      if (!place.rest.empty()) continue;
      DSEC_CO_ASSIGN(const std::vector<FileInfo> listing,
                     co_await box.sandboxes.list_dir(box.caller, box.id, request));
      for (const FileInfo& file : listing) {
        if (!glob.matches(file.name.data)) continue;
        const std::string path = child_of(parent, file.name.data);
        DSEC_CO_TRY(tally.add(path, Entry()));
        paths.push_back(path);
      }
      if (paths.size() > max_matches)
        co_return invalid_request(concat(quote(pattern), " matches over ", max_matches, " paths"));
    }
  }
  co_return paths;
}

// All sources share `spool`, so that many take one descriptor and one limit.
Task<Result<Source>> download(const Box& box, const std::string& path,
                              const std::shared_ptr<Spool>& spool) {
  const FileRequest request = {.path = "/" + path};
  DSEC_CO_ASSIGN(const std::unique_ptr<ByteSource> tar,
                 co_await box.sandboxes.download(box.caller, box.id, request));
  DSEC_CO_ASSIGN(const Extent extent, co_await append_all(box.workers, *tar, *spool));
  auto index = [&]() -> Result<Source> {
    // Its top may be a file, which a tree's own cannot be.
    const std::string top = "top";
    DSEC_ASSIGN(const std::optional<FileTree> tree, read_tar(*spool, extent, *spool, top));
    if (!tree || tree->find(top) == nullptr) return platform_fault("a download is not a tar");
    return Source{.name = last_name_of(path), .members = tree->members(top), .spool = spool};
  };
  co_return co_await box.workers.run(index);
}

}  // namespace

Task<Result<Destination>> locate(const Box& box, const std::string& path) {
  std::vector<std::string> ahead;
  auto go_through = [&](std::string_view names) {
    const std::vector<std::string_view> parts = split(names, '/');
    ahead.insert(ahead.end(), parts.rbegin(), parts.rend());
  };
  go_through(path);
  Destination reached;
  for (int hops = 0; !ahead.empty();) {
    const std::string name = std::move(ahead.back());
    ahead.pop_back();
    if (name.empty() || name == ".") continue;
    if (reached.is_file)
      co_return invalid_request(concat("a parent of ", quote(path), " is not a directory"));
    if (name == ".." || !reached.rest.empty()) {
      std::string& end = reached.rest.empty() ? reached.directory : reached.rest;
      end = name == ".." ? parent_of(end) : child_of(end, name);
      continue;
    }
    const FileRequest request = {.path = "/" + child_of(reached.directory, name)};
    const Result<FileInfo> file = co_await box.sandboxes.stat(box.caller, box.id, request);
    if (!file && file.error().code != ErrorCode::not_found) co_return Failure(file.error());
    if (file && file->kind == FileKind::directory) {
      reached.directory = child_of(reached.directory, name);
    } else if (file && file->kind == FileKind::symlink) {
      if (++hops > max_link_hops)
        co_return invalid_request(concat(quote(path), " is a loop of links"));
      if (file->link_target.data.starts_with('/')) reached.directory.clear();
      go_through(file->link_target.data);
    } else {
      reached.rest = name;
      reached.is_file = file.has_value();
    }
  }
  co_return reached;
}

Task<Result<Owner>> look_up_owner(const Box& box, const std::string& owner) {
  if (owner.empty()) co_return Owner();
  DSEC_CO_ASSIGN(const std::string passwd, co_await read_table(box, "/etc/passwd"));
  DSEC_CO_ASSIGN(const std::string group, co_await read_table(box, "/etc/group"));
  co_return find_owner(owner, passwd, group);
}

Task<Result<>> upload(const Box& box, const Destination& destination,
                      const std::vector<Placed>& files) {
  const FileRequest request = {.path = "/" + destination.directory};
  TarSource tar(box.workers, files);
  co_return co_await box.sandboxes.upload(box.caller, box.id, request, tar);
}

Task<Result<bool>> make_directory(const Box& box, const std::string& path,
                                  const std::string& owner) {
  DSEC_CO_ASSIGN(const Destination destination, co_await locate(box, path));
  if (destination.rest.empty()) co_return false;
  DSEC_CO_ASSIGN(const Owner ids, co_await look_up_owner(box, owner));
  DSEC_CO_ASSIGN(const std::vector<Placed> directories, lay_out_directory(destination, ids));
  DSEC_CO_TRY(co_await upload(box, destination, directories));
  co_return true;
}

Task<Result<>> hand_over(const Box& box, const std::string& directory, const std::string& owner,
                         mode_t mode) {
  DSEC_CO_ASSIGN(const Owner ids, co_await look_up_owner(box, owner));
  const Entry entry = {.mode = S_IFDIR | mode,
                       .uid = ids.uid,
                       .gid = ids.gid,
                       .modified = {.tv_sec = std::time(nullptr)}};
  std::vector<Placed> files;
  files.push_back({.path = directory, .entry = entry});
  // An upload changes the time of its target, and images do not keep the root's.
  const Destination root;
  co_return co_await upload(box, root, files);
}

Task<Result<Sources>> download_sources(Site& site, const Box& box, const CopyAction& copy) {
  auto make = [&] { return Spool::make(site.spool_options()); };
  DSEC_CO_ASSIGN(const std::shared_ptr<Spool> spool, co_await box.workers.run(make));
  Sources sources;
  Tally tally;
  for (const std::string& written : copy.sources) {
    const std::string source = clean_path(written);
    std::vector<std::string> paths = {source};
    if (has_wildcards(source)) {
      DSEC_CO_ASSIGN(paths, co_await matches_in(box, source));
    }
    for (const std::string& path : paths) {
      DSEC_CO_ASSIGN(Source fetched, co_await download(box, path, spool));
      DSEC_CO_TRY(tally.add(fetched.members));
      sources.push_back(std::move(fetched));
    }
  }
  co_return sources;
}

}  // namespace dsec::dockerfile
