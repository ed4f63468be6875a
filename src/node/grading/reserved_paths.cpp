#include "node/grading/reserved_paths.h"

#include <array>

#include "base/text.h"
#include "node/grading/change_list.h"
#include "node/grading/grade_rules.h"

namespace dsec::node {
namespace {

using jail::LastLink;

// Those among which the guest chooses.
constexpr std::array shells = {"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/bin/sh"};

void reserve(const jail::Walk& walk, ReservedPaths::Paths& whole, ReservedPaths::Paths& parents) {
  whole.insert(walk.links.begin(), walk.links.end());
  parents.insert(walk.directories.begin(), walk.directories.end());
}

Result<std::string> reserve_file(backends::Comparison& disk, std::string_view field,
                                 const std::string& path, LastLink last_link,
                                 ReservedPaths& reserved) {
  Result<jail::Walk> walk = walk_in_baseline(disk, path, last_link);
  if (walk && S_ISDIR(walk->mode)) walk = invalid_request("it is a directory");
  if (!walk) return bad_path(field, path, walk.error());
  reserve(*walk, reserved.whole, reserved.ways);
  reserved.whole.insert(walk->end);
  return walk->end;
}

Failure clash(std::string_view path) {
  return invalid_request(concat("files and fetch need ", quote(path), " to be two things"));
}

}  // namespace

Result<ReservedPaths> ReservedPaths::find(backends::Comparison& disk, const GradeRequest& request,
                                          const SandboxSpec& of_agent) {
  const std::string workdir = of_agent.workdir.value_or("/");
  ReservedPaths reserved;
  for (const PlacedFile& file : request.files) {
    DSEC_ASSIGN(const std::string path,
                reserve_file(disk, "files", file.path, LastLink::keep, reserved));
    if (!reserved.placed.emplace(path, &file).second) return clash(path);
  }
  for (const std::string& asked : request.fetch) {
    DSEC_ASSIGN(std::string path, reserve_file(disk, "fetch", asked, LastLink::follow, reserved));
    reserved.fetched.insert(std::move(path));
  }
  for (const std::string& way : reserved.ways) {
    if (reserved.whole.contains(way)) return clash(way);
  }
  reserved.secrets = reserved.fetched;
  for (const auto& [path, file] : reserved.placed) reserved.secrets.insert(path);
  for (const auto& [path, protection] : of_agent.protected_paths) {
    if (protection != Protection::hidden) continue;
    DSEC_ASSIGN(const jail::Walk walk, walk_if_possible(disk, path));
    if (!walk.end.empty()) reserved.secrets.insert(walk.end);
  }

  DSEC_ASSIGN(const jail::Walk to_workdir, walk_if_possible(disk, workdir));
  reserve(to_workdir, reserved.whole, reserved.directories);
  reserved.workdir = *reserved.directories.insert(to_workdir.end).first;
  if (const std::optional<std::string>& cwd = request.command.cwd) {
    DSEC_ASSIGN(const jail::Walk walk,
                walk_if_possible(disk, cwd->starts_with('/') ? *cwd : concat(workdir, "/", *cwd)));
    reserve(walk, reserved.whole, reserved.directories);
    reserved.directories.insert(walk.end);
  }
  for (const auto& [path, protection] : request.protected_paths) {
    DSEC_ASSIGN(const jail::Walk walk, walk_if_possible(disk, path));
    reserve(walk, reserved.whole, reserved.directories);
    if (walk.mode == 0 || S_ISDIR(walk.mode)) reserved.directories.insert(walk.end);
  }
  if (!request.command.script) return reserved;
  for (const char* shell : shells) {
    DSEC_ASSIGN(const jail::Walk walk, walk_if_possible(disk, shell));
    reserve(walk, reserved.whole, reserved.directories);
    if (!walk.end.empty()) reserved.whole.insert(walk.end);
  }
  return reserved;
}

bool ReservedPaths::are_touched_by(const backends::Difference& difference) const {
  const std::string& path = difference.path;
  if (ways.contains(path)) return difference.before.exists() || !difference.after.is_directory();
  if (directories.contains(path) && !difference.after.is_directory()) return true;
  for (std::string_view above = path; !above.empty(); above = jail::parent_path(above)) {
    if (whole.contains(above)) return true;
  }
  return false;
}

}  // namespace dsec::node
