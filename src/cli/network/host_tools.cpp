#include "cli/network/host_tools.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "cli/network/settings.h"

namespace dsec::cli {
namespace {

using Paths = std::vector<std::string>;

Paths lines_of(const std::string& path) {
  const std::string text = read_file(AT_FDCWD, path).value_or("");
  Paths lines;
  for (const std::string_view line : split(text, '\n')) lines.emplace_back(trim(line));
  return lines;
}

Paths words_of(std::string line) {
  std::ranges::replace(line, '\t', ' ');
  Paths words;
  for (const std::string_view word : split(line, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

std::string unquoted(std::string_view text) {
  while (text.ends_with('"') || text.ends_with('\'') || text.ends_with(';')) text.remove_suffix(1);
  text.remove_prefix(std::min(text.find_first_not_of("\"'"), text.size()));
  return std::string(text);
}

// As pip and npm do: a later file wins, and a variable wins over all.
HostSetting find_setting(const Paths& files, std::string_view key,
                         std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    if (std::string value = first_variable({name}); !value.empty())
      return {std::move(value), concat("$", name)};
  }
  HostSetting found;
  for (const std::string& file : files) {
    for (const std::string_view line : lines_of(file)) {
      const size_t mark = line.find_first_of("=:");
      std::string name(trim(line.substr(0, mark)));
      std::ranges::replace(name, '_', '-');
      if (mark != std::string_view::npos && name == key)
        found = {unquoted(trim(line.substr(mark + 1))), file};
    }
  }
  return found;
}

// `file`, and then those in `file`.d.
Paths with_parts(const std::string& file) {
  Paths names = list_names(AT_FDCWD, file + ".d").value_or(Paths());
  std::ranges::sort(names);
  Paths files = {file};
  for (const std::string& name : names) files.push_back(concat(file, ".d/", name));
  return files;
}

Paths apt_sources_in(const std::string& root) {
  Paths urls;
  for (const std::string& file : with_parts(root + "/etc/apt/sources.list")) {
    if (!file.ends_with(".list") && !file.ends_with(".sources")) continue;
    for (const std::string& line : lines_of(file)) {
      if (!line.starts_with("deb") && !line.starts_with("URIs:")) continue;
      for (const std::string& word : words_of(line.substr(0, line.find('#')))) {
        if (word.starts_with("http://") || word.starts_with("https://")) urls.push_back(word);
      }
    }
  }
  return urls;
}

HostSetting apt_proxy_in(const std::string& root) {
  HostSetting found;
  for (const std::string& file : with_parts(root + "/etc/apt/apt.conf")) {
    for (const std::string& line : lines_of(file)) {
      const Paths words = words_of(line);
      if (words.size() >= 2 && words[0] == "Acquire::http::Proxy" && words[1].contains("://"))
        found = {unquoted(words[1]), file};
    }
  }
  return found;
}

HostSetting first_of(std::initializer_list<HostSetting> settings) {
  for (const HostSetting& setting : settings) {
    if (!setting.value.empty()) return setting;
  }
  return {};
}

}  // namespace

HostTools HostTools::read(const std::string& root) {
  const std::string home = root + first_variable({"HOME"});
  const Paths pip = {root + "/etc/xdg/pip/pip.conf", root + "/etc/pip.conf",
                     home + "/.pip/pip.conf", home + "/.config/pip/pip.conf",
                     first_variable({"PIP_CONFIG_FILE"})};
  const Paths npm = {root + "/etc/npmrc", root + "/usr/etc/npmrc", root + "/usr/local/etc/npmrc",
                     home + "/.npmrc",
                     first_variable({"npm_config_userconfig", "NPM_CONFIG_USERCONFIG"})};
  return {
      .pip_index = find_setting(pip, "index-url", {"PIP_INDEX_URL"}),
      .npm_registry = find_setting(npm, "registry", {"npm_config_registry", "NPM_CONFIG_REGISTRY"}),
      .proxy = first_of(
          {find_setting(pip, "proxy", {"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"}),
           find_setting(npm, "https-proxy", {}), apt_proxy_in(root)}),
      .ca_file = first_of({find_setting(pip, "cert", {"PIP_CERT", "SSL_CERT_FILE"}),
                           find_setting(npm, "cafile", {"NODE_EXTRA_CA_CERTS"})}),
      .apt_sources = apt_sources_in(root)};
}

}  // namespace dsec::cli
