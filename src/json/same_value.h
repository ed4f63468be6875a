#pragma once

#include <functional>
#include <string_view>

namespace dsec::json {

// Is given two numbers as they were written, since an integer may have any size.
using SameNumber = std::function<bool(std::string_view one, std::string_view other)>;

// Whether two texts hold the same JSON value. False if either is not JSON.
bool same_value(std::string_view one, std::string_view other, const SameNumber& same_number);

}  // namespace dsec::json
