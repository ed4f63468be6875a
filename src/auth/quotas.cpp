#include "auth/quotas.h"

#include <cmath>

#include "base/text.h"

namespace dsec {
namespace {

// A project that has been quiet may use this much of its rate at once.
constexpr std::chrono::seconds rate_burst(1);

int64_t millicores_of(double cores) { return std::llround(cores * 1000); }

Failure over_quota(const std::string& project, std::string_view field, auto quota, auto used,
                   auto wanted) {
  return quota_exceeded(concat("the project ", quote(project), " has a quota of ", quota, " for ",
                               field, ", uses ", used, " and would need ", wanted, " more"));
}

Clock::duration time_for(int64_t count, double per_second) {
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(static_cast<double>(count) / per_second));
}

}  // namespace

Result<> Quotas::check_room(const ProjectInfo& project, const std::string& account,
                            const SandboxSpec& spec, int64_t count,
                            const ProjectUsage& beside) const {
  const Quota& quota = project.quota;
  const auto found = accounts_.find(account);
  Account used = found == accounts_.end() ? Account() : found->second;
  used.sandboxes += beside.sandboxes;
  used.millicores += millicores_of(beside.cpu_cores);
  used.memory_mb += beside.memory_mb;
  if (quota.sandboxes && used.sandboxes + count > *quota.sandboxes)
    return over_quota(project.name, "sandboxes", *quota.sandboxes, used.sandboxes, count);
  const int64_t millicores = count * millicores_of(spec.cpu_cores_limit);
  if (quota.cpu_cores && used.millicores + millicores > millicores_of(*quota.cpu_cores)) {
    return over_quota(project.name, "cpu_cores", *quota.cpu_cores,
                      static_cast<double>(used.millicores) / 1000,
                      static_cast<double>(millicores) / 1000);
  }
  if (quota.memory_mb && used.memory_mb + (count * spec.memory_limit_mb) > *quota.memory_mb)
    return over_quota(project.name, "memory_mb", *quota.memory_mb, used.memory_mb,
                      count * spec.memory_limit_mb);
  return {};
}

Result<Deadline> Quotas::reserve(const std::string& project, const SandboxSpec& spec, int64_t count,
                                 Deadline deadline, bool counts_other_nodes) {
  const std::vector<ProjectInfo> projects = directory_.projects_over(project);
  if (projects.empty() || projects.front().name != project)
    return not_found("there is no project " + quote(project));
  const std::lock_guard lock(mutex_);
  const Deadline now = Clock::now();
  Deadline start = now;
  for (const ProjectInfo& each : projects) {
    const auto others = counts_other_nodes ? other_nodes_.find(each.name) : other_nodes_.end();
    DSEC_TRY(check_room(each, each.name, spec, count,
                        others == other_nodes_.end() ? ProjectUsage() : others->second));
    const auto account = accounts_.find(each.name);
    if (!each.quota.creates_per_second || account == accounts_.end()) continue;
    start = std::max(start, account->second.paid_until - rate_burst);
    if (start <= std::max(deadline, now)) continue;
    Failure late = quota_exceeded(
        concat("the project ", quote(each.name), " has a quota of ", *each.quota.creates_per_second,
               " for creates_per_second, and this one's turn comes after its timeout"));
    late.error().retryable = true;
    return late;
  }
  add(project, spec, count);
  for (const ProjectInfo& each : projects) {
    if (!each.quota.creates_per_second) continue;
    Deadline& paid_until = accounts_.at(each.name).paid_until;
    paid_until = std::max(paid_until, now) + time_for(count, *each.quota.creates_per_second);
  }
  return start;
}

void Quotas::refund_turn(const std::string& project, int64_t count) {
  const std::vector<ProjectInfo> projects = directory_.projects_over(project);
  const std::lock_guard lock(mutex_);
  for (const ProjectInfo& each : projects) {
    const auto account = accounts_.find(each.name);
    if (each.quota.creates_per_second && account != accounts_.end())
      account->second.paid_until -= time_for(count, *each.quota.creates_per_second);
  }
}

Result<> Quotas::reserve_grader(const std::string& project, const SandboxSpec& spec) {
  const std::vector<ProjectInfo> projects = directory_.projects_over(project);
  const std::lock_guard lock(mutex_);
  for (const ProjectInfo& each : projects) {
    // One always fits, even under a quota that has been lowered.
    if (!accounts_.contains(graders_of(each.name))) continue;
    if (const Result<> fits = check_room(each, graders_of(each.name), spec, 1); !fits) {
      Failure full = with_context(fits.error(), "too many grades at once");
      full.error().retryable = true;
      return full;
    }
  }
  add(graders_of(project), spec, 1);
  return {};
}

void count_in(ProjectUsage& usage, const SandboxSpec& spec, int64_t count) {
  usage.sandboxes += count;
  usage.cpu_cores += static_cast<double>(count * millicores_of(spec.cpu_cores_limit)) / 1000;
  usage.memory_mb += count * spec.memory_limit_mb;
}

void Quotas::add(std::string_view project, const SandboxSpec& spec, int64_t count) {
  add(project, ProjectUsage{1, spec.cpu_cores_limit, spec.memory_limit_mb}, count);
}

void Quotas::add(std::string_view project, const ProjectUsage& usage, int64_t times) {
  for (; !project.empty(); project = parent_project(project)) {
    const auto entry = accounts_.try_emplace(std::string(project)).first;
    Account& account = entry->second;
    account.sandboxes += times * usage.sandboxes;
    account.millicores += times * millicores_of(usage.cpu_cores);
    account.memory_mb += times * usage.memory_mb;
    if (account.sandboxes == 0 && account.paid_until < Clock::now()) accounts_.erase(entry);
  }
}

void Quotas::take_over(const std::string& project, const SandboxSpec& spec, int64_t count) {
  const std::lock_guard lock(mutex_);
  add(project, spec, count);
}

void Quotas::release(const std::string& project, const SandboxSpec& spec, int64_t count) {
  const std::lock_guard lock(mutex_);
  add(project, spec, -count);
}

void Quotas::exchange(const Usages& removed, const Usages& added) {
  const std::lock_guard lock(mutex_);
  for (const auto& [project, usage] : added) add(project, usage, 1);
  for (const auto& [project, usage] : removed) add(project, usage, -1);
}

void Quotas::set_other_nodes(Usages usages) {
  const std::lock_guard lock(mutex_);
  // One that has no sandbox here is not spoken of again, and may be about to build.
  usages.merge(other_nodes_);
  other_nodes_ = std::move(usages);
}

ProjectUsage Quotas::usage(const std::string& project) const {
  const std::lock_guard lock(mutex_);
  const auto found = accounts_.find(project);
  if (found == accounts_.end()) return {};
  const Account& used = found->second;
  return {used.sandboxes, static_cast<double>(used.millicores) / 1000, used.memory_mb};
}

}  // namespace dsec
