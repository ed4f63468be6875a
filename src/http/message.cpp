#include "http/message.h"

#include <boost/beast/core/string.hpp>

#include "base/text.h"

namespace dsec::http {

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return boost::beast::iequals(left, right);
}

std::optional<std::string_view> find_header(const Headers& headers, std::string_view name) {
  for (const Header& header : headers) {
    if (equal_ignoring_case(header.name, name)) return header.value;
  }
  return std::nullopt;
}

bool header_lists(const Headers& headers, std::string_view name, std::string_view item) {
  for (const Header& header : headers) {
    if (!equal_ignoring_case(header.name, name)) continue;
    for (const std::string_view listed : split(header.value, ',')) {
      if (equal_ignoring_case(trim(listed), item)) return true;
    }
  }
  return false;
}

}  // namespace dsec::http
