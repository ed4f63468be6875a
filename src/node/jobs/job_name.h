#pragma once

#include <compare>

#include "base/text.h"
#include "model/caller.h"
#include "model/validate.h"

namespace dsec::node {

struct JobName {
  std::string project;
  std::string job;

  static void fields(auto& self, auto&& visit) {
    visit("project", self.project);
    visit("job", self.job);
  }
  auto operator<=>(const JobName&) const = default;

  // For the keys of RolloutStore.
  std::string key() const { return concat(to_hex(project), "/", to_hex(job)); }
};

// A job is its trainer's to manage.
inline Result<JobName> job_of(const Caller& caller, const std::string& job) {
  if (caller.is_worker()) return permission_denied("a worker's token cannot manage a job");
  DSEC_TRY(validate_name("job", job));
  return JobName{caller.project, job};
}

}  // namespace dsec::node
