#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// A record lists its fields once, in `fields`, and an enum its names, in `names_of`. The JSON and
// wire codecs both follow those lists, so the names are public and must stay.
namespace dsec {

using StringMap = std::map<std::string, std::string>;

// Data that need not be text. In JSON it is "NAME" when valid UTF-8, else "NAME_base64".
struct Bytes {
  std::string data;
};

// A request or reply with nothing to say.
struct Empty {
  static void fields(auto& /*self*/, auto&& /*visit*/) {}
};

// A list as a record, so that it can gain fields.
template <class T>
struct Listing {
  std::vector<T> items;

  static void fields(auto& self, auto&& visit) { visit("items", self.items); }
};

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <class Enum>
  requires std::is_enum_v<Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<size_t>(value)];
}

template <class Enum>
constexpr std::optional<Enum> enum_named(std::string_view name) {
  constexpr auto names = names_of(Enum{});
  for (size_t index = 0; index < names.size(); ++index) {
    if (names[index] == name) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

}  // namespace dsec
