#include "cli/network/detect.h"

#include <set>

#include "base/file.h"
#include "base/text.h"
#include "cli/network/host_tools.h"
#include "cli/network/public_urls.h"
#include "cli/network/settings.h"
#include "cli/output.h"
#include "egress/policy/site.h"
#include "json/json.h"

namespace dsec::cli {
namespace {

using egress::Url;

// A JSON string, or a list of them, is also TOML.
std::string line(std::string_view key, const auto& value) {
  return concat(key, " = ", json::dump(value), "\n");
}

std::string without_secret(const Url& url) {
  std::string text = url.text();
  if (!url.login.empty()) text.insert(text.find("//") + 2, "USER:PASSWORD@");
  return text;
}

std::string url_line(std::string_view key, const HostSetting& setting, const Url& url) {
  return concat("# From ", quote(setting.source), url.login.empty() ? "" : "; put its login back",
                "\n", line(key, without_secret(url)));
}

std::string describe_proxy(const HostSetting& proxy) {
  const Result<Url> url =
      Url::parse(proxy.value.contains("://") ? proxy.value : "http://" + proxy.value);
  if (!url || url->is_https) return "";
  egress::Texts exempt;
  const std::string listed = first_variable({"no_proxy", "NO_PROXY"});
  for (const std::string_view entry : split(listed, ',')) {
    if (!trim(entry).empty()) exempt.emplace_back(trim(entry));
  }
  return url_line("proxy", proxy, *url) + (exempt.empty() ? "" : line("no_proxy", exempt));
}

// Nothing if it is the public one.
std::string describe_index(const HostSetting& setting, const egress::Texts& public_urls) {
  const Result<Url> url = Url::parse(setting.value);
  if (!url) return "";
  const Result<Url> usual = Url::parse(public_urls.empty() ? "" : public_urls[0]);
  return usual && usual->has_origin_of(*url) ? "" : url_line("index", setting, *url);
}

// The sources that are addresses, and so not among the public URLs.
std::string describe_addresses(const egress::Texts& sources) {
  std::set<std::string> cidrs;
  for (const std::string& source : sources) {
    const Result<Url> url = Url::parse(source);
    if (const std::optional<egress::Ip> ip = egress::Ip::parse(url ? url->host : ""))
      cidrs.insert(egress::Peer{*ip, url->port}.text());
  }
  return cidrs.empty() ? "" : line("cidrs", egress::Texts(cidrs.begin(), cidrs.end()));
}

std::string describe_services(const HostTools& tools, UrlsByService urls) {
  StringMap tables = {{"pypi", describe_index(tools.pip_index, urls["pypi"])},
                      {"npm", describe_index(tools.npm_registry, urls["npm"])},
                      {"apt", describe_addresses(tools.apt_sources)}};
  std::string text;
  for (const auto& [name, found] : urls) {
    if (!found.empty()) tables[name].insert(0, line("public", found));
  }
  for (const auto& [name, table] : tables) {
    if (!table.empty()) text += concat("\n[network.services.", name, "]\n", table);
  }
  return text;
}

}  // namespace

Result<int> run_network_detect(const NetworkDetectOptions& options) {
  if (!options.root.empty()) DSEC_TRY(open_dir(AT_FDCWD, options.root));
  const HostTools tools = HostTools::read(options.root);
  const std::string found =
      concat(describe_proxy(tools.proxy),
             tools.ca_file.value.empty() ? "" : line("ca_file", tools.ca_file.value),
             describe_services(tools, ask_for_public_urls(options.root)));
  return print_line(concat("# For the file of `dsec serve --config`.\n[network]\n", trim(found)));
}

}  // namespace dsec::cli
