#include "layers/store/s3/location.h"

#include <algorithm>

#include "base/text.h"
#include "layers/web/url.h"

// Errors repeat as little as they can, since people put secrets in URLs.
namespace dsec::layers::s3 {
namespace {

bool is_plain(std::string_view text) { return web::percent_encode(text) == text; }

Result<Settings> parse_parameters(std::string_view query) {
  Settings parameters;
  for (const std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    const std::string_view name = pair.substr(0, equals);
    if (name != "endpoint" && name != "region") {
      return invalid_request(
          concat("an S3 store takes 'endpoint' and 'region', but not ", quote(name)));
    }
    if (equals >= pair.size() - 1) return invalid_request(concat(quote(name), " has no value"));
    parameters.set(name, web::percent_decode(pair.substr(equals + 1)));
  }
  return parameters;
}

Result<> set_bucket_and_prefix(Location& location, std::string_view path) {
  if (path.contains('@') && path.substr(0, path.find('@')).contains(':')) {
    return invalid_request("an S3 store's keys go in the environment, not in its URL");
  }
  while (path.ends_with('/')) path.remove_suffix(1);
  const auto parts = split(path, '/');
  if (std::ranges::any_of(parts,
                          [](auto part) { return part.empty() || part == "." || part == ".."; })) {
    return invalid_request("an S3 store is s3://BUCKET[/PREFIX], with no empty, . or .. part");
  }
  if (!is_plain(parts[0])) {
    return invalid_request("an S3 store's URL starts with a bucket; a host goes in ?endpoint=URL");
  }
  location.bucket = parts[0];
  if (parts.size() > 1) location.prefix = concat(path.substr(parts[0].size() + 1), "/");
  return {};
}

// The store checks a signature against this one spelling, whichever it was sent.
std::string canonical_path(std::string_view path) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(path, '/'))
    parts.push_back(web::percent_encode(web::percent_decode(part)));
  return join(parts, "/");
}

Result<> set_endpoint(Location& location, const std::string& endpoint) {
  const auto url = web::parse_url(endpoint);
  if (!url || !url->query.empty()) {
    const std::string why = url ? "it has a query" : url.error().message;
    return invalid_request("the S3 endpoint must be http[s]://HOST[:PORT], but " + why);
  }
  std::string_view path = url->path;
  while (path.ends_with('/')) path.remove_suffix(1);
  location.scheme = url->scheme;
  location.authority = url->authority;
  location.bucket_path = concat(canonical_path(path), "/", location.bucket);
  return {};
}

// In the order of AWS's tools. Empty if there is none.
std::string configured_endpoint(const Settings& environment, const Settings& profile) {
  return first_set({environment["AWS_ENDPOINT_URL_S3"], environment["AWS_ENDPOINT_URL"],
                    profile["services.s3.endpoint_url"], profile["endpoint_url"]});
}

void set_aws_endpoint(Location& location) {
  location.scheme = "https";
  location.authority = concat("s3.", location.region, ".amazonaws.com",
                              location.region.starts_with("cn-") ? ".cn" : "");
  // AWS's certificates cover one more label, and no dots.
  if (location.bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") ==
      std::string::npos) {
    location.authority = concat(location.bucket, ".", location.authority);
  } else {
    location.bucket_path = "/" + location.bucket;
  }
}

}  // namespace

Result<Location> parse_location(std::string_view text, const Settings& environment,
                                const Settings& profile) {
  text.remove_prefix(std::string_view("s3://").size());
  const size_t mark = std::min(text.find('?'), text.size());
  Location location;
  DSEC_TRY(set_bucket_and_prefix(location, text.substr(0, mark)));
  DSEC_ASSIGN(const Settings given, parse_parameters(text.substr(std::min(mark + 1, text.size()))));

  location.region = first_set({given["region"], environment["AWS_REGION"],
                               environment["AWS_DEFAULT_REGION"], profile["region"], "us-east-1"});
  if (!is_plain(location.region)) {
    return invalid_request(concat(quote(location.region), " is not the name of a region"));
  }
  const std::string endpoint =
      first_set({given["endpoint"], configured_endpoint(environment, profile)});
  if (endpoint.empty()) {
    set_aws_endpoint(location);
  } else {
    DSEC_TRY(set_endpoint(location, endpoint));
  }
  return location;
}

}  // namespace dsec::layers::s3
