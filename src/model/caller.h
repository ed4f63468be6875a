#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string>

#include "base/result.h"

namespace dsec {

// Seeing what a project has takes none. docs/access.md says what each allows.
enum class Right : uint8_t { run, images, network, manage };
constexpr auto names_of(Right /*tag*/) {
  return std::to_array<std::string_view>({"run", "images", "network", "manage"});
}
using Rights = std::bitset<names_of(Right{}).size()>;

inline constexpr const char* default_project = "default";

// Projects nest as paths do.
inline bool is_within(std::string_view project, std::string_view outer) {
  return project.starts_with(outer) &&
         (project.size() == outer.size() || project[outer.size()] == '/');
}
// Empty for one at the top.
inline std::string_view parent_project(std::string_view project) {
  return project.substr(0, project.contains('/') ? project.rfind('/') : 0);
}
// The project at the top. Those take turns, so that more subprojects earn no larger share.
inline std::string tenant_of(std::string_view project) {
  return std::string(project.substr(0, project.find('/')));
}

// Who makes a call. Names and keys belong to the project.
struct Caller {
  std::string principal;
  std::string project;
  // Set for a rollout worker, whose principal is its sandbox's id. It sees only this job.
  std::optional<std::string> job;
  Rights rights;      // the same wherever it reaches
  std::string token;  // the id of the one that its authority comes from; empty for the admin token
  std::string home;   // it may act in this project and those within it
  bool is_operator = false;  // it may act anywhere, and on the host

  bool is_worker() const { return job.has_value(); }
  bool may_see(const std::string& of_project, const std::optional<std::string>& of_job) const {
    return of_project == project && (!job || of_job == job);
  }
  bool reaches(std::string_view other) const { return is_operator || is_within(other, home); }
  bool has(Right right) const { return rights[static_cast<size_t>(right)]; }

  // These name `what` in their errors.
  Result<> check(Right right, std::string_view what) const;
  Result<> check_is_operator(std::string_view what) const;
};

}  // namespace dsec
