#pragma once

#include "model/judge.h"

namespace dsec::node {

struct OutputRule {
  Compare compare = Compare::tokens;
  double tolerance = 0;
  bool is_json = false;  // a function's result
};

// Nothing if the output is right. What it says holds no part of the expected output, so a model may
// be shown it.
std::optional<std::string> find_difference(std::string_view output, std::string_view expected,
                                           const OutputRule& rule);

}  // namespace dsec::node
