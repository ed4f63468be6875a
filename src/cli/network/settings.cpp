#include "cli/network/settings.h"

#include <cstdlib>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/network/public_urls.h"
#include "cli/settings/host_checks.h"
#include "cli/settings/setting.h"
#include "egress/policy/site.h"

namespace dsec::cli {
namespace {

// A proxy of another kind may be meant for the registries, and must not stop the server.
std::string proxy_of_host(std::initializer_list<const char*> names) {
  std::string proxy = first_variable(names);
  if (egress::Site::make({.http_proxy = proxy})) return proxy;
  log_warning(concat("the gateway does not use $", *names.begin(), ", which is not an HTTP proxy"));
  return "";
}

Result<> check_site(egress::Settings part) {
  DSEC_TRY(egress::Site::make(std::move(part)));
  return {};
}

// One at a time, so that an error has a line.
Result<> check_services(const egress::Settings& network, const settings::Origins& origins) {
  for (const auto& [name, service] : network.services) {
    const std::string table = settings::dotted("network.services", name);
    egress::ServiceSettings rest = service;
    if (name != "pypi" && name != "npm") rest.index.clear();
    DSEC_TRY(origins.blame({table}, check_site({.services = {{name, rest}}})));
    DSEC_TRY(origins.blame({table + ".index"}, check_site({.services = {{name, service}}})));
  }
  for (const auto& endpoint : network.endpoints) {
    DSEC_TRY(origins.blame({settings::dotted("network.endpoints", endpoint.first)},
                           check_site({.services = network.services, .endpoints = {endpoint}})));
  }
  return {};
}

}  // namespace

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return "";
}

Result<> check_network(const Config& config, const settings::Origins& origins) {
  if (config.ca_file)
    DSEC_TRY(
        origins.blame_by_name("network.ca_file", settings::check_file_exists(*config.ca_file)));
  egress::Settings network = config.network;
  // Detection runs programs that write files, so what it would find is taken on trust.
  for (auto& [name, service] : network.services) {
    if (config.detects_services && service.public_urls.empty())
      service.public_urls = {"https://detected.invalid"};
  }
  return check_services(network, origins);
}

Result<> settle_network(Config& config, const settings::Origins& origins) {
  egress::Settings& network = config.network;
  if (config.proxy) {
    network.http_proxy = network.https_proxy = *config.proxy;
  } else {
    network.http_proxy = proxy_of_host({"http_proxy", "HTTP_PROXY"});
    network.https_proxy = proxy_of_host({"https_proxy", "HTTPS_PROXY"});
  }
  const std::string exempt = first_variable({"no_proxy", "NO_PROXY"});
  for (const std::string_view entry : split(exempt, ',')) network.no_proxy.emplace_back(entry);
  network.no_proxy = config.no_proxy.value_or(network.no_proxy);

  for (auto& [name, urls] : config.detects_services ? ask_for_public_urls() : UrlsByService()) {
    egress::Texts& given = network.services[name].public_urls;
    if (given.empty()) given = std::move(urls);
  }

  // Read here, since the gateway is not root.
  if (config.ca_file) {
    DSEC_ASSIGN(network.certificates, read_file(AT_FDCWD, *config.ca_file));
  } else if (const auto file = first_variable({"SSL_CERT_FILE", "CURL_CA_BUNDLE"}); !file.empty()) {
    network.certificates = read_file(AT_FDCWD, file).value_or("");
  }
  DSEC_TRY(check_services(network, origins));
  return check_site(network);
}

egress::Settings with_api_ports(egress::Settings settings, const std::vector<std::string>& urls) {
  for (const std::string& text : urls) {
    const Result<egress::Url> url = egress::Url::parse(text);
    if (!url) continue;
    settings.api_ports.push_back(url->port);
    const std::string host = url->host == "0.0.0.0" ? "127.0.0.1"
                             : url->host == "::"    ? "::1"
                                                    : url->host;
    if (const auto ip = egress::Ip::parse(host); ip && settings.api_address.empty())
      settings.api_address = egress::Peer{*ip, url->port}.text();
  }
  return settings;
}

}  // namespace dsec::cli
