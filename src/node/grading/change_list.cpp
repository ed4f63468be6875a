#include "node/grading/change_list.h"

namespace dsec::node {
namespace {

FileKind kind_of_file(uint32_t mode) {
  if (S_ISREG(mode)) return FileKind::file;
  if (S_ISDIR(mode)) return FileKind::directory;
  return S_ISLNK(mode) ? FileKind::symlink : FileKind::other;
}

}  // namespace

ChangeKind kind_of(const backends::Difference& difference) {
  if (!difference.before.exists()) return ChangeKind::added;
  return difference.after.exists() ? ChangeKind::changed : ChangeKind::deleted;
}

Change change_of(const backends::Difference& difference) {
  const auto& file = difference.after.exists() ? difference.after : difference.before;
  return {.path = {difference.path},
          .kind = kind_of(difference),
          .file_kind = kind_of_file(file.mode),
          .mode = file.mode & 07777,
          .size = static_cast<int64_t>(file.size)};
}

Result<jail::Walk> walk_in_baseline(backends::Comparison& disk, std::string_view path,
                                    jail::LastLink last_link) {
  return jail::walk_path(path, last_link, [&](const std::string& at) -> Result<jail::WalkedEntry> {
    DSEC_ASSIGN(const auto found, disk.in_baseline(at));
    return found ? jail::WalkedEntry{found->mode, found->link_target} : jail::WalkedEntry();
  });
}

Result<jail::Walk> walk_if_possible(backends::Comparison& disk, std::string_view path) {
  Result<jail::Walk> walk = walk_in_baseline(disk, path, jail::LastLink::follow);
  if (!walk && walk.error().code == ErrorCode::invalid_request) return jail::Walk();
  return walk;
}

Result<OwnDirectories> OwnDirectories::find(backends::Comparison& disk, const SandboxSpec& spec) {
  OwnDirectories own;
  auto add = [&](const std::string& path) -> Result<> {
    DSEC_ASSIGN(const jail::Walk walk, walk_if_possible(disk, path));
    own.paths_.insert(walk.missing.begin(), walk.missing.end());
    return {};
  };
  DSEC_TRY(add(spec.workdir.value_or("/")));
  for (const auto& [path, protection] : spec.protected_paths) DSEC_TRY(add(path));
  return own;
}

}  // namespace dsec::node
