#pragma once

#include <utility>

namespace dsec {

// Runs a step when the scope ends, unless it was cancelled.
template <class Step>
class Defer {
 public:
  explicit Defer(Step step) : step_(std::move(step)) {}
  Defer(const Defer&) = delete;
  Defer& operator=(const Defer&) = delete;
  ~Defer() {
    if (armed_) step_();
  }

  void cancel() { armed_ = false; }

 private:
  Step step_;
  bool armed_ = true;
};

}  // namespace dsec
