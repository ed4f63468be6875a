#pragma once

#include <unistd.h>

#include "base/units.h"
#include "model/image.h"

namespace dsec::cli {

// An import's progress on standard error: on a terminal one line that is redrawn and at last
// erased, and elsewhere a line for each layer and every few seconds.
class ImportDisplay {
 public:
  ImportDisplay() = default;
  ImportDisplay(const ImportDisplay&) = delete;
  ImportDisplay& operator=(const ImportDisplay&) = delete;
  ~ImportDisplay();

  void show(const ImportProgress& progress);

 private:
  bool on_terminal_ = isatty(STDERR_FILENO) == 1;
  int64_t layer_ = 0;
  Deadline next_line_;
};

}  // namespace dsec::cli
