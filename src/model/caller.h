#pragma once

#include <optional>
#include <string>

namespace dsec {

// Who makes a call. Names and keys belong to the project.
struct Caller {
  std::string principal;
  std::string project;
  // Set for a rollout worker, whose principal is its sandbox's id. It sees only this job.
  std::optional<std::string> job;

  bool is_worker() const { return job.has_value(); }
  bool may_see(const std::string& of_project, const std::optional<std::string>& of_job) const {
    return of_project == project && (!job || of_job == job);
  }
};

}  // namespace dsec
