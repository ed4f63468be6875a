#pragma once

#include "backends/fncall/slot.h"

namespace dsec::backends {

// What a call has used since this was made.
class Meter {
 public:
  Meter(const Slot& slot, double cpu_cores);

  double cpu_seconds() const;

  // For how much of `elapsed` others kept it from the CPU. Its own limit and its own threads are no
  // excuse.
  double stalled_seconds(double elapsed, double cpu_seconds) const;

  // Of its largest process that still runs.
  int64_t peak_memory_bytes() const;

 private:
  double read_cpu_seconds() const;
  std::optional<double> read_pressure_seconds() const;
  double longest_wait_of_a_thread() const;
  std::vector<std::string> process_dirs() const;

  const Slot& slot_;
  double cpu_cores_;
  double cpu_before_;
  std::optional<double> pressure_before_;
};

}  // namespace dsec::backends
