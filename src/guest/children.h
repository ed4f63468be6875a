#pragma once

#include <sched.h>

#include <functional>
#include <span>
#include <unordered_map>

#include "guest/accounts.h"
#include "guest/poller.h"
#include "guest/workload.h"

namespace dsec::guest {

struct ChildSetup {
  const Leaf& leaf;
  const Account& account;
  int directory;
  // The child gets these and no others: `first` is the guest's, `second` the number it takes.
  std::vector<std::pair<int, int>> descriptors;
  bool input_is_terminal = false;
  bool execs = true;  // at once, having changed no memory
};

// Starts processes under the sandbox's limits, and reaps every process that ends up with PID 1.
class Children {
 public:
  // Gets the wait status, or the error if the child never got as far as its body.
  using OnExit = std::function<void(Result<int>)>;

  Children(Poller& poller, const Workload& workload) : workload_(workload), exits_(poller) {}
  Result<> open();

  // `body` runs in the child and gives its exit code, unless it execs.
  Result<pid_t> start(const ChildSetup& setup, const std::function<int()>& body, OnExit on_exit);

  // Reports a killed child's exit now. A tracer can keep the real report from us for ever.
  void write_off(pid_t pid);

  // Makes CPU counts follow the limit. The CPUs are chosen anew for each command, from where the
  // scheduler found room for the guest, so that a busy sandbox is not stuck beside another.
  void set_cpu_count(size_t count) { cpu_count_ = count; }
  void choose_cpus_for(pid_t pid) const;

  // For a sandbox that has them mounted: Docker must find its containers' there.
  void show_cgroups() { hides_cgroups_ = false; }

 private:
  Result<> set_up_child(const ChildSetup& setup, int& report) const;
  void reap();
  Result<int> explain(pid_t pid, int status);

  const Workload& workload_;
  Watch exits_;
  Fd failures_read_;
  Fd failures_write_;
  std::unordered_map<pid_t, Error> failures_;
  std::unordered_map<pid_t, OnExit> on_exit_;
  std::vector<int> host_cpus_;
  bool hides_cgroups_ = true;
  size_t cpu_count_ = SIZE_MAX;
};

}  // namespace dsec::guest
