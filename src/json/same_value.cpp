#include "json/same_value.h"

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/value_stack.hpp>
#include <optional>

namespace dsec::json {
namespace {

namespace bj = boost::json;

constexpr char number_mark = 'n';
constexpr char string_mark = 's';
constexpr size_t deepest_value = 512;

// Builds a value whose numbers are kept as text. That and each string end in a mark.
struct MarkingHandler {
  using Text = bj::string_view;
  using Code = bj::error_code;

  static constexpr size_t max_object_size = bj::object::max_size();
  static constexpr size_t max_array_size = bj::array::max_size();
  static constexpr size_t max_key_size = bj::string::max_size();
  static constexpr size_t max_string_size = bj::string::max_size() - 1;

  bj::value_stack stack;

  bool add(Text part) {
    stack.push_chars(part);
    return true;
  }
  bool end(Text last, char mark) {
    stack.push_chars(last);
    stack.push_string({&mark, 1});
    return true;
  }

  bool on_document_begin(Code& /*error*/) {
    stack.reset();
    return true;
  }
  static bool on_document_end(Code& /*error*/) { return true; }
  static bool on_object_begin(Code& /*error*/) { return true; }
  static bool on_array_begin(Code& /*error*/) { return true; }
  static bool on_comment_part(Text /*part*/, Code& /*error*/) { return true; }
  static bool on_comment(Text /*last*/, Code& /*error*/) { return true; }
  bool on_object_end(size_t count, Code& /*error*/) {
    stack.push_object(count);
    return true;
  }
  bool on_array_end(size_t count, Code& /*error*/) {
    stack.push_array(count);
    return true;
  }
  bool on_key(Text last, size_t /*size*/, Code& /*error*/) {
    stack.push_key(last);
    return true;
  }
  bool on_bool(bool value, Code& /*error*/) {
    stack.push_bool(value);
    return true;
  }
  bool on_null(Code& /*error*/) {
    stack.push_null();
    return true;
  }
  bool on_key_part(Text part, size_t /*size*/, Code& /*error*/) { return add(part); }
  bool on_string_part(Text part, size_t /*size*/, Code& /*error*/) { return add(part); }
  bool on_string(Text last, size_t /*size*/, Code& /*error*/) { return end(last, string_mark); }
  bool on_number_part(Text part, Code& /*error*/) { return add(part); }
  bool on_int64(int64_t /*value*/, Text last, Code& /*error*/) { return end(last, number_mark); }
  bool on_uint64(uint64_t /*value*/, Text last, Code& /*error*/) { return end(last, number_mark); }
  bool on_double(double /*value*/, Text last, Code& /*error*/) { return end(last, number_mark); }
};

std::optional<bj::value> parse_marked(std::string_view text) {
  bj::basic_parser<MarkingHandler> parser(bj::parse_options{.max_depth = deepest_value});
  bj::error_code error;
  const size_t taken = parser.write_some(false, text.data(), text.size(), error);
  if (error || taken < text.size()) return std::nullopt;
  return parser.handler().stack.release();
}

bool same_marked(const bj::value& one, const bj::value& other, const SameNumber& same_number) {
  auto same = [&](const bj::value& left, const bj::value& right) {
    return same_marked(left, right, same_number);
  };
  if (one.kind() != other.kind()) return false;
  if (one.is_array()) return std::ranges::equal(one.get_array(), other.get_array(), same);
  if (one.is_object()) {
    return one.get_object().size() == other.get_object().size() &&
           std::ranges::all_of(one.get_object(), [&](const bj::key_value_pair& member) {
             const bj::value* const match = other.get_object().if_contains(member.key());
             return match != nullptr && same(member.value(), *match);
           });
  }
  if (one == other) return true;
  if (!one.is_string()) return false;
  const std::string_view left = one.get_string();
  const std::string_view right = other.get_string();
  return left.back() == number_mark && right.back() == number_mark &&
         same_number(left.substr(0, left.size() - 1), right.substr(0, right.size() - 1));
}

}  // namespace

bool same_value(std::string_view one, std::string_view other, const SameNumber& same_number) {
  const std::optional<bj::value> left = parse_marked(one);
  const std::optional<bj::value> right = parse_marked(other);
  return left && right && same_marked(*left, *right, same_number);
}

}  // namespace dsec::json
