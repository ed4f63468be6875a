#include "http/target.h"

#include <boost/url/encode.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

#include "base/text.h"

// Boost.URL's own parser refuses characters that browsers and curl leave as they are.
namespace dsec::http {
namespace {

namespace urls = boost::urls;

Result<std::string> decode(std::string_view text, bool plus_is_space) {
  const auto encoded = urls::make_pct_string_view(text);
  if (!encoded) return invalid_request("bad percent-encoding in " + quote(text));
  urls::encoding_opts options;
  options.space_as_plus = plus_is_space;
  return encoded->decode(options);
}

std::string encode(std::string_view text) { return urls::encode(text, urls::unreserved_chars); }

}  // namespace

Result<Target> parse_target(std::string_view text) {
  if (!text.starts_with('/')) return invalid_request("not a path: " + quote(text));
  const std::string_view path = text.substr(0, text.find('?'));
  Target target;
  for (const std::string_view segment : split(path.substr(1), '/')) {
    DSEC_ASSIGN(target.segments.emplace_back(), decode(segment, false));
  }
  if (path.size() == text.size()) return target;
  for (const std::string_view pair : split(text.substr(path.size() + 1), '&')) {
    if (pair.empty()) continue;
    const std::string_view name = pair.substr(0, pair.find('='));
    Parameter& parameter = target.query.emplace_back();
    DSEC_ASSIGN(parameter.name, decode(name, true));
    DSEC_ASSIGN(parameter.value, decode(pair.substr(std::min(name.size() + 1, pair.size())), true));
  }
  return target;
}

std::string format_target(const Target& target) {
  std::string text;
  for (const std::string& segment : target.segments) text += "/" + encode(segment);
  std::string_view separator = "?";
  for (const Parameter& parameter : target.query) {
    text += concat(separator, encode(parameter.name), "=", encode(parameter.value));
    separator = "&";
  }
  return text;
}

}  // namespace dsec::http
