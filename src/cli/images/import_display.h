#pragma once

#include "base/units.h"
#include "cli/status_line.h"
#include "model/image.h"

namespace dsec::cli {

// An import's progress on standard error: on a terminal a status line, and
// elsewhere a line for each layer and every few seconds.
class ImportDisplay {
 public:
  void show(const ImportProgress& progress);

 private:
  StatusLine status_{"opening the source"};
  int64_t layer_ = 0;
  Deadline next_line_;
};

}  // namespace dsec::cli
