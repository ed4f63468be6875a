#pragma once

#include "async/stream.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/status_line.h"

namespace dsec::cli {

// Shows how much of `source` has been read, as "LABEL: 3.0 MiB".
class CountedSource : public ByteSource {
 public:
  CountedSource(ByteSource& source, StatusLine& status, std::string label)
      : source_(source), status_(status), label_(std::move(label)) {}

  Task<Result<size_t>> read(std::span<char> buffer) override {
    DSEC_CO_ASSIGN(const size_t count, co_await source_.read(buffer));
    total_ += static_cast<int64_t>(count);
    status_.set(concat(label_, ": ", size_text(total_)));
    co_return count;
  }

 private:
  ByteSource& source_;
  StatusLine& status_;
  std::string label_;
  int64_t total_ = 0;
};

}  // namespace dsec::cli
