#pragma once

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "base/result.h"

// Upstreams' JSON, in which any member may be missing or of another type.
namespace dsec::egress {

inline Result<boost::json::value> parse_document(std::string_view body) {
  boost::json::error_code error;
  boost::json::parse_options options;
  options.max_depth = 64;
  options.allow_invalid_utf8 = true;
  boost::json::value document = boost::json::parse(
      body, error, boost::json::make_shared_resource<boost::json::monotonic_resource>(), options);
  if (error) return platform_fault("its listing is not JSON: " + error.message());
  return document;
}

// Null for one that is missing.
inline const boost::json::value& member(const boost::json::value& parent, std::string_view name) {
  static const boost::json::value null;
  const boost::json::value* found =
      parent.is_object() ? parent.get_object().if_contains(name) : nullptr;
  return found != nullptr ? *found : null;
}

inline std::string text_of(const boost::json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : "";
}

}  // namespace dsec::egress
