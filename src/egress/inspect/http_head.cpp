#include "egress/inspect/http_head.h"

#include <algorithm>

#include "base/lower_case.h"
#include "base/text.h"
#include "egress/policy/names.h"

namespace dsec::egress {
namespace {

constexpr size_t longest_method = 24;

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) {
    return letter > ' ' && letter < 0x7F &&
           !std::string_view("\"(),/:;<=>?@[\\]{}").contains(letter);
  });
}

size_t start_of_authority(std::string_view target) {
  const size_t mark = target.find("://");
  return target.starts_with('/') || mark == std::string_view::npos ? 0 : mark + 3;
}

bool read_framing(HttpHead& head) {
  for (const std::string_view name : {"host", "content-length", "transfer-encoding", "upgrade"}) {
    auto has_name = [&](const auto& header) { return lower_case(header.first) == name; };
    if (std::ranges::count_if(head.headers, has_name) > 1) return false;
  }
  const std::optional<std::string_view> length = head.header("content-length");
  if (const auto coding = head.header("transfer-encoding")) {
    head.is_chunked = true;
    return !length && head.version == "HTTP/1.1" && lower_case(*coding) == "chunked";
  }
  const std::optional<uint64_t> size = parse_number<uint64_t>(length.value_or("0"));
  head.body_size = size.value_or(0);
  return size.has_value();
}

}  // namespace

bool may_start_http(std::string_view bytes) {
  bytes = bytes.substr(0, longest_method + 1);
  const size_t end = bytes.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-");
  return end == std::string_view::npos ? bytes.size() <= longest_method
                                       : end > 0 && bytes[end] == ' ';
}

bool is_clean_line(std::string_view line) {
  if (!line.ends_with("\r\n")) return false;
  line.remove_suffix(2);
  return std::ranges::none_of(
      line, [](unsigned char byte) { return (byte < ' ' && byte != '\t') || byte == 0x7F; });
}

bool is_request_line(std::string_view line) {
  return may_start_http(line) && is_clean_line(line) && !line.contains('\t') &&
         std::ranges::count(line, ' ') == 2 && !line.contains("  ") &&
         (line.ends_with(" HTTP/1.1\r\n") || line.ends_with(" HTTP/1.0\r\n"));
}

std::optional<HttpHead> HttpHead::parse(std::string_view text) {
  auto take_line = [&] {
    const std::string_view line = text.substr(0, text.find('\n') + 1);
    text.remove_prefix(line.size());
    return line;
  };
  const std::string_view first = take_line();
  if (!is_request_line(first)) return std::nullopt;
  const std::vector<std::string_view> parts = split(trim(first), ' ');
  HttpHead head = {parts.at(0), parts.at(1), parts.at(2)};
  for (std::string_view line = take_line(); line != "\r\n"; line = take_line()) {
    const size_t colon = line.find(':');
    if (!is_clean_line(line) || colon == std::string_view::npos || !is_token(line.substr(0, colon)))
      return std::nullopt;
    head.headers.emplace_back(line.substr(0, colon), trim(line.substr(colon + 1)));
  }
  const bool has_known_target = head.target.starts_with('/') || head.target == "*" ||
                                head.method == "CONNECT" ||
                                lower_case(head.target.substr(0, 7)) == "http://";
  if (!has_known_target || !read_framing(head)) return std::nullopt;
  return head;
}

std::optional<std::string_view> HttpHead::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (key.size() == name.size() && lower_case(key) == name) return value;
  }
  return std::nullopt;
}

std::optional<std::string_view> HttpHead::authority() const {
  if (method == "CONNECT") return target;
  const size_t start = start_of_authority(target);
  if (start == 0) return std::nullopt;
  const std::string_view rest = target.substr(start);
  return rest.substr(0, rest.find_first_of("/?"));
}

std::string HttpHead::path() const {
  const size_t start = start_of_authority(target);
  const size_t end = std::min(target.find_first_of("/?", start), target.size());
  const std::string_view rest = target.substr(end);
  return concat(rest.starts_with('/') ? "" : "/", rest);
}

std::string HttpHead::without_upgrade(std::string_view new_target) const {
  std::string out = concat(method, " ", new_target, " ", version, "\r\n");
  for (const auto& [name, value] : headers) {
    if (lower_case(name) != "upgrade") out += concat(name, ": ", value, "\r\n");
  }
  return out + "\r\n";
}

}  // namespace dsec::egress
