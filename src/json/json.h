#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "json/reader.h"
#include "json/writer.h"
#include "model/fields.h"

// JSON for any record of model/fields.h.
namespace dsec::json {

template <class T>
void write(Writer& out, const T& value) {
  if constexpr (std::is_enum_v<T>) {
    out.scalar(name_of(value));
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    out.scalar(value);
  } else if constexpr (is_instance<T, std::optional>) {
    value ? write(out, *value) : out.null();
  } else if constexpr (is_instance<T, std::vector>) {
    out.open('[');
    for (const auto& item : value) write(out, item);
    out.close(']');
  } else {
    auto member = [&]<class Field>(std::string_view name, const Field& field) {
      if constexpr (std::is_same_v<Field, Bytes>) {
        out.bytes_member(name, field.data);
      } else {
        out.key(name);
        write(out, field);
      }
    };
    out.open('{');
    if constexpr (is_instance<T, std::map>) {
      for (const auto& [name, item] : value) member(name, item);
    } else {
      T::fields(value, member);
    }
    out.close('}');
  }
}

template <class T>
void read(const Node& node, T& value) {
  if constexpr (std::is_enum_v<T>) {
    constexpr auto names = names_of(T{});
    value = static_cast<T>(node.one_of(names));
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    node.scalar(value);
  } else if constexpr (is_instance<T, std::optional>) {
    node.is_null() ? value.reset() : read(node, value ? *value : value.emplace());
  } else if constexpr (is_instance<T, std::vector>) {
    value.clear();
    for (size_t i = 0; i < node.item_count(); ++i) read(node.item(i), value.emplace_back());
  } else if constexpr (is_instance<T, std::map>) {
    for (size_t i = 0; i < node.member_count(); ++i) {
      const Node member = node.member(i);
      read(member, value[std::string(member.name())]);
    }
  } else {
    for (size_t i = 0; i < node.member_count(); ++i) {
      const Node member = node.member(i);
      bool known = false;
      T::fields(value, [&]<class Field>(std::string_view name, Field& field) {
        if constexpr (std::is_same_v<Field, Bytes>) {
          known = member.read_bytes_member(name, field.data) || known;
        } else if (member.name() == name) {
          known = true;
          read(member, field);
        }
      });
      if (!known) member.report_unknown();
    }
  }
}

// Always valid JSON: text that is not UTF-8 gets replacement characters.
template <class T>
std::string dump(const T& value) {
  Writer out;
  write(out, value);
  return out.take();
}

// A missing field keeps its default. An error is an invalid request that names the field.
template <class T>
Result<T> parse(std::string_view text, Unknown unknown = Unknown::refuse) {
  Document document(text, unknown);
  T value{};
  read(document.root(), value);
  DSEC_TRY(document.status());
  return value;
}

}  // namespace dsec::json
