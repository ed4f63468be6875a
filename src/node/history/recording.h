#pragma once

#include "async/stream.h"
#include "node/history/history.h"

namespace dsec::node {

// A step from its beginning to its end. With no history it records nothing.
class Recording {
 public:
  Recording() = default;
  Recording(HistoryPtr history, int64_t step) : history_(std::move(history)), step_(step) {}

  // Fails if the step cannot be written down, and then it must not be taken.
  static Task<Result<Recording>> begin(HistoryPtr history, StepRequest& request);

  bool is_active() const { return history_ != nullptr; }
  StepOutcome& outcome() { return outcome_; }
  Task<> add_content(std::string_view bytes);

  // False if it went unrecorded, which must not cost the caller its result.
  Task<bool> finish(std::optional<Error> error);

  template <class T>
  Task<Result<T>> finish_with(Result<T> result) {
    std::optional<Error> error;
    if (!result) error = result.error();
    co_await finish(std::move(error));
    co_return result;
  }

 private:
  HistoryPtr history_;
  int64_t step_ = 0;
  StepOutcome outcome_;
};

// Passes bytes on, and makes them a step's content.
class RecordedSource final : public ByteSource {
 public:
  RecordedSource(ByteSource& source, Recording& recording)
      : source_(source), recording_(recording) {}

  Task<Result<size_t>> read(std::span<char> buffer) override;

 private:
  ByteSource& source_;
  Recording& recording_;
};

}  // namespace dsec::node
