#pragma once

#include <functional>
#include <variant>

#include "base/result.h"
#include "model/fields.h"

// What a row of the table of settings is made of. A row points at its member, whose value before a
// file is read is the default.
namespace dsec::cli::settings {

using Strings = std::vector<std::string>;
template <class T>
using Member = std::variant<T*, std::optional<T>*>;
using Check = std::function<Result<>(const std::string& text)>;

struct Setting;
using Rows = std::vector<Setting>;

struct Flag {
  bool* member;
};

struct Text {
  Member<std::string> member;
  Check check;
};

struct List {
  Member<Strings> member;
  Check check_item;
};

// A table of strings, whose names are the operator's.
struct Pairs {
  StringMap* member;
  std::function<Result<>(const std::string& name, const std::string& value)> check;
};

// What a bare number counts. With any but `none`, a string may name another unit.
enum class Unit : uint8_t { none, kib, mib, seconds, hours };
constexpr auto names_of(Unit /*tag*/) {
  return std::to_array<std::string_view>({"", "KiB", "MiB", "seconds", "hours"});
}

struct Number {
  std::variant<int64_t*, double*, std::optional<double>*> member;
  double low = 0;
  double high = 0;
  Unit unit = Unit::none;

  bool is_whole() const { return std::holds_alternative<int64_t*>(member); }
  bool is_size() const { return unit == Unit::kib || unit == Unit::mib; }
};

struct Choice {
  Strings names;
  std::string initial;
  std::function<void(const std::string& name)> choose;
};

struct Table {
  std::function<Rows()> rows;
};

// Tables whose names are the operator's. Asking for one's rows makes it.
struct Tables {
  const char* placeholder;
  std::function<Rows(const std::string& name)> rows;
};

struct Setting {
  const char* name;
  std::variant<Flag, Text, List, Pairs, Number, Choice, Table, Tables> type;
  const char* meaning;                  // in Markdown
  const char* shown_default = nullptr;  // where the member's value would not tell
};

inline Choice one_of(std::string* member, Strings names) {
  return {std::move(names), *member, [member](const std::string& name) { *member = name; }};
}

template <class Enum>
Choice one_of(Enum* member, Strings names = {}) {
  constexpr auto all = names_of(Enum{});
  if (names.empty()) names.assign(all.begin(), all.end());
  return {std::move(names), std::string(name_of(*member)),
          [member](const std::string& name) { *member = enum_named<Enum>(name).value(); }};
}

template <class T>
Table table_of(T* member, Rows (*rows)(T&)) {
  return {[=] { return rows(*member); }};
}

template <class T>
Tables tables_of(const char* placeholder, std::map<std::string, T>* member, Rows (*rows)(T&)) {
  return {placeholder, [=](const std::string& name) { return rows((*member)[name]); }};
}

// As TOML writes the name of `key` within `table`, which is empty for the top level.
std::string dotted(std::string_view table, std::string_view key);

// As "0 to 3600 seconds".
std::string range_text(const Number& number);
std::string number_text(double number);

}  // namespace dsec::cli::settings
