#include "cli/settings/setting.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "json/json.h"

namespace dsec::cli::settings {

std::string dotted(std::string_view table, std::string_view key) {
  const bool is_bare = !key.empty() && std::ranges::all_of(key, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
  return concat(table, table.empty() ? "" : ".",
                is_bare ? std::string(key) : json::dump(std::string(key)));
}

std::string range_text(const Number& number) {
  return concat(number_text(number.low), " to ", number_text(number.high),
                number.unit == Unit::none ? "" : " ", name_of(number.unit));
}

std::string number_text(double number) {
  const bool is_whole = number == std::floor(number) && std::abs(number) < 1e18;
  return is_whole ? concat(static_cast<int64_t>(number)) : concat(number);
}

}  // namespace dsec::cli::settings
