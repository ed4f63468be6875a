#include "cli/images/import_display.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cli/output.h"

namespace dsec::cli {
namespace {

constexpr double seconds_between_lines = 5;

std::string bar_for(const ImportProgress& progress) {
  constexpr int64_t width = 24;
  if (progress.shared || progress.bytes_total <= 0) return "";
  const int64_t full =
      std::clamp<int64_t>(width * progress.bytes_done / progress.bytes_total, 0, width);
  return concat("[", std::string(full, '#'), std::string(width - full, ' '), "] ");
}

std::string amount_of(const ImportProgress& progress) {
  if (progress.shared) return "already stored";
  if (progress.bytes_total == 0) return size_text(progress.bytes_done);
  return concat(size_text(progress.bytes_done), " of ", size_text(progress.bytes_total));
}

}  // namespace

void ImportDisplay::show(const ImportProgress& progress) {
  const std::string layer = concat("layer ", progress.layer, "/", progress.layer_count, ": ");
  if (status_.is_on_terminal()) {
    status_.set(concat(layer, bar_for(progress), amount_of(progress)));
  } else if (progress.layer != layer_ || Clock::now() >= next_line_) {
    best_effort(write_out(STDERR_FILENO, concat(layer, amount_of(progress), "\n")));
    layer_ = progress.layer;
    next_line_ = after_seconds(seconds_between_lines);
  }
}

}  // namespace dsec::cli
