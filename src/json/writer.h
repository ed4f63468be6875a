#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace dsec::json {

// Writes compact JSON token by token, and places the commas.
class Writer {
 public:
  void open(char bracket);
  void close(char bracket);
  void key(std::string_view name);
  void null();
  void scalar(bool value);
  void scalar(int64_t value);
  void scalar(double value);
  void scalar(std::string_view text);

  // The member "NAME" if `bytes` is UTF-8, else "NAME_base64".
  void bytes_member(std::string_view name, std::string_view bytes);

  std::string take() { return std::move(text_); }

 private:
  void token(std::string_view text);

  std::string text_;
  bool after_value_ = false;
};

}  // namespace dsec::json
