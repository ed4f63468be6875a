#include "json/writer.h"

#include <array>
#include <boost/json/serialize.hpp>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "json/base64.h"

namespace dsec::json {
namespace {

std::string repaired(std::string_view text) {
  std::string out;
  for (;;) {
    const size_t valid = valid_utf8_prefix(text);
    out += text.substr(0, valid);
    if (valid == text.size()) return out;
    out += "\xEF\xBF\xBD";
    text.remove_prefix(valid + 1);
  }
}

std::string as_literal(std::string_view utf8) {
  return boost::json::serialize(boost::json::string_view(utf8));
}

}  // namespace

void Writer::token(std::string_view text) {
  if (after_value_) text_ += ',';
  text_ += text;
  after_value_ = true;
}

void Writer::open(char bracket) {
  token({&bracket, 1});
  after_value_ = false;
}

void Writer::close(char bracket) {
  text_ += bracket;
  after_value_ = true;
}

void Writer::key(std::string_view name) {
  scalar(name);
  text_ += ':';
  after_value_ = false;
}

void Writer::null() { token("null"); }
void Writer::scalar(bool value) { token(value ? "true" : "false"); }
void Writer::scalar(int64_t value) { token(std::to_string(value)); }
void Writer::scalar(std::string_view text) { token(as_literal(repaired(text))); }

void Writer::scalar(double value) {
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), value).ptr;
  token(std::isfinite(value) ? std::string_view(digits.data(), end) : "null");
}

void Writer::bytes_member(std::string_view name, std::string_view bytes) {
  const bool is_text = valid_utf8_prefix(bytes) == bytes.size();
  key(concat(name, is_text ? "" : "_base64"));
  token(is_text ? as_literal(bytes) : as_literal(to_base64(bytes)));
}

}  // namespace dsec::json
