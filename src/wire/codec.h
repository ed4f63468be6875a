#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>

#include "base/result.h"
#include "model/fields.h"

// Records as bytes. Numbers take 8 bytes, little-endian; a list is a run of length-prefixed parts;
// a record or map alternates names and values. Unknown names are skipped and missing ones keep
// their defaults, so a server can talk to the guests that an older one started.
namespace dsec::wire {

static_assert(std::endian::native == std::endian::little);

// Bounds what a short frame can make its reader allocate.
inline constexpr size_t max_list_items = size_t{1} << 20;

// Takes one length-prefixed part off the front of `bytes`.
inline bool take_part(std::string_view& bytes, std::string_view& part) {
  uint32_t length = 0;
  if (bytes.size() < sizeof length) return false;
  std::memcpy(&length, bytes.data(), sizeof length);
  if (bytes.size() - sizeof length < length) return false;
  part = bytes.substr(sizeof length, length);
  bytes.remove_prefix(sizeof length + length);
  return true;
}

template <class T>
void encode_into(std::string& out, const T& value);

template <class T>
void encode_part(std::string& out, const T& value) {
  const size_t start = out.size();
  out.append(sizeof(uint32_t), '\0');
  encode_into(out, value);
  const auto length = static_cast<uint32_t>(out.size() - start - sizeof(uint32_t));
  std::memcpy(&out[start], &length, sizeof length);
}

template <class T>
void encode_into(std::string& out, const T& value) {
  if constexpr (std::is_enum_v<T>) {
    out += name_of(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    out += value;
  } else if constexpr (std::is_same_v<T, Bytes>) {
    out += value.data;
  } else if constexpr (is_instance<T, std::optional>) {
    if (value) encode_part(out, *value);
  } else if constexpr (is_instance<T, std::vector>) {
    for (const auto& item : value) encode_part(out, item);
  } else {
    auto member = [&](std::string_view name, const auto& field) {
      encode_part(out, name);
      encode_part(out, field);
    };
    if constexpr (is_instance<T, std::map>) {
      for (const auto& [name, item] : value) member(name, item);
    } else {
      T::fields(value, member);
    }
  }
}

template <class T>
bool decode_into(std::string_view bytes, T& value);

template <class T>
bool decode_members(std::string_view bytes, T& value) {
  bool valid = true;
  while (valid && !bytes.empty()) {
    std::string_view name;
    std::string_view part;
    if (!take_part(bytes, name) || !take_part(bytes, part)) return false;
    if constexpr (is_instance<T, std::map>) {
      valid = value.size() < max_list_items && decode_into(part, value[std::string(name)]);
    } else {
      T::fields(value, [&](std::string_view field_name, auto& field) {
        if (field_name == name) valid = decode_into(part, field);
      });
    }
  }
  return valid;
}

template <class T>
bool decode_into(std::string_view bytes, T& value) {
  std::string_view part;
  if constexpr (std::is_enum_v<T>) {
    const std::optional<T> named = enum_named<T>(bytes);
    value = named.value_or(T{});
    return named.has_value();
  } else if constexpr (std::is_same_v<T, bool>) {
    value = bytes == "\1";
    return bytes.size() == 1;
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (bytes.size() != sizeof value) return false;
    std::memcpy(&value, bytes.data(), sizeof value);
    return true;
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = bytes;
    return true;
  } else if constexpr (std::is_same_v<T, Bytes>) {
    return decode_into(bytes, value.data);
  } else if constexpr (is_instance<T, std::optional>) {
    value.reset();
    return bytes.empty() || (take_part(bytes, part) && decode_into(part, value.emplace()));
  } else if constexpr (is_instance<T, std::vector>) {
    value.clear();
    while (value.size() < max_list_items && take_part(bytes, part)) {
      if (!decode_into(part, value.emplace_back())) return false;
    }
    return bytes.empty();
  } else {
    return decode_members(bytes, value);
  }
}

template <class T>
std::string encode(const T& value) {
  std::string out;
  encode_into(out, value);
  return out;
}

// The error for bytes that break the protocol. Its system_errno is EPROTO.
Failure malformed(std::string_view what);

template <class T>
Result<T> decode(std::string_view bytes) {
  T value{};
  if (!decode_into(bytes, value)) return malformed("a malformed message");
  return value;
}

}  // namespace dsec::wire
