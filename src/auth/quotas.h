#pragma once

#include <mutex>

#include "auth/directory.h"
#include "base/units.h"
#include "model/sandbox.h"

namespace dsec {

// What each project's sandboxes add up to, and whether there is room for more. Safe from any
// thread.
class Quotas {
 public:
  explicit Quotas(const Directory& directory) : directory_(directory) {}

  // Counts them until their `release`, and gives the time at which the rate lets them be made.
  Result<Deadline> reserve(const std::string& project, const SandboxSpec& spec, int64_t count,
                           Deadline deadline, bool counts_other_nodes = false);
  // Gives back the turn of a create that launched nothing.
  void refund_turn(const std::string& project, int64_t count);
  // A project that is full must still get its grades, so their sandboxes have the same room again,
  // under the name that `graders_of` gives.
  Result<> reserve_grader(const std::string& project, const SandboxSpec& spec);
  static std::string graders_of(const std::string& project) { return "graders of " + project; }
  // For sandboxes that exist already, or have been allowed elsewhere.
  void take_over(const std::string& project, const SandboxSpec& spec, int64_t count = 1);
  void release(const std::string& project, const SandboxSpec& spec, int64_t count);

  ProjectUsage usage(const std::string& project) const;

  // For an API server, whose counts come from the nodes: takes out some and puts in others at once.
  void exchange(const Usages& removed, const Usages& added);
  // For a node: each project's usage on the others, with the projects within it.
  void set_other_nodes(Usages usages);

 private:
  struct Account {
    int64_t sandboxes = 0;
    int64_t millicores = 0;  // whole, so that sums are exact
    int64_t memory_mb = 0;
    Deadline paid_until;  // when its creates so far will have taken their time at its rate
  };

  Result<> check_room(const ProjectInfo& project, const std::string& account,
                      const SandboxSpec& spec, int64_t count,
                      const ProjectUsage& beside = {}) const;
  void add(std::string_view project, const SandboxSpec& spec, int64_t count);
  void add(std::string_view project, const ProjectUsage& usage, int64_t times);

  const Directory& directory_;
  mutable std::mutex mutex_;
  std::map<std::string, Account, std::less<>> accounts_;
  Usages other_nodes_;
};

// Adds what `count` sandboxes of that spec use.
void count_in(ProjectUsage& usage, const SandboxSpec& spec, int64_t count);

}  // namespace dsec
