#include "cli/network/settings.h"

#include <cstdlib>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/network/public_urls.h"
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

}  // namespace

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return "";
}

Result<> settle_network(Config& config) {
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
  if (network.max_connections == 0)
    return invalid_request("network.max_connections must be at least 1");
  DSEC_TRY(egress::Site::make(network));
  return {};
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
