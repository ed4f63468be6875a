#include "cli/settings/text_checks.h"

#include <arpa/inet.h>

#include "egress/policy/site.h"
#include "http/address.h"
#include "layers/store/s3/location.h"
#include "model/access.h"
#include "model/checks.h"

namespace dsec::cli::settings {
namespace {

template <class T>
Result<> without_value(const Result<T>& parsed) {
  if (!parsed) return Failure(parsed.error());
  return {};
}

}  // namespace

Result<> check_not_empty(const std::string& text) {
  if (text.empty()) return invalid_request("it cannot be empty");
  return {};
}

Result<> check_short_name(const std::string& text) { return validate_name("it", text); }

Result<> check_project(const std::string& text) { return validate_project_name(text); }

Result<> check_store(const std::string& text) {
  if (text.starts_with("s3://")) return without_value(layers::s3::parse_location(text, {}, {}));
  if (!text.contains("://")) return {};
  return invalid_request("a store is a directory or s3://BUCKET[/PREFIX]");
}

Result<> check_registry_host(const std::string& text) {
  if (!text.contains("://")) return {};
  return invalid_request("write a registry as in an image's name, with no http:// or https://");
}

Result<> check_address(const std::string& text) { return without_value(http::parse_address(text)); }

Result<> check_address_or_none(const std::string& text) {
  return text.empty() ? Result<>() : check_address(text);
}

Result<> check_etcd_url(const std::string& text) { return without_value(http::parse_url(text)); }

Result<> check_ip(const std::string& text) {
  in6_addr parsed = {};
  for (const int family : {AF_INET, AF_INET6}) {
    if (inet_pton(family, text.c_str(), &parsed) == 1) return {};
  }
  return invalid_request(quote(text) + " is not an IP address");
}

Result<> check_ip_range(const std::string& text) {
  return without_value(egress::Range::parse(text));
}

Result<> check_ip_and_port(const std::string& text) {
  return text.empty() ? Result<>() : without_value(egress::Peer::parse(text));
}

Result<> check_resolver(const std::string& text) {
  return egress::Ip::parse(text) ? Result<>() : without_value(egress::Peer::parse(text));
}

Result<> check_domain(const std::string& text) {
  return without_value(egress::parse_domains({&text, 1}));
}

Result<> check_web_url(const std::string& text) { return without_value(egress::Url::parse(text)); }

Result<> check_web_url_or_none(const std::string& text) {
  return text.empty() ? Result<>() : check_web_url(text);
}

Result<> check_proxy(const std::string& text) {
  if (egress::Site::make({.http_proxy = text})) return {};
  return invalid_request("it must be http://[USER:PASSWORD@]HOST:PORT");
}

Result<> check_date(const std::string& text) {
  if (egress::parse_time(text)) return {};
  return invalid_request(quote(text) + " is not a date like 2024-05-01 or 2024-05-01T12:00:00Z");
}

Result<> check_mirror(const std::string& from, const std::string& to) {
  DSEC_ASSIGN(const egress::Url source, egress::Url::parse(from));
  if (source.is_https || !egress::plain_name(source.host))
    return invalid_request("only an http:// URL with a host's name can be mirrored");
  return check_web_url(to);
}

Result<> check_variable(const std::string& name, const std::string& value) {
  return checks::check_env({{name, value}});
}

Result<> check_node_label(const std::string& name, const std::string& /*value*/) {
  if (name != "pool" && name != "node") return {};
  return invalid_request(
      "every node has the labels 'pool' and 'node'; set them with cluster.pool and cluster.name");
}

}  // namespace dsec::cli::settings
