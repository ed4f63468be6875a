#include <algorithm>

#include "base/lower_case.h"
#include "base/text.h"
#include "egress/index/documents.h"
#include "egress/index/package.h"

namespace dsec::egress {
namespace {

constexpr std::string_view spaces = " \t\r\n";
constexpr auto entities = std::to_array<std::pair<std::string_view, char>>({{"&amp;", '&'},
                                                                            {"&lt;", '<'},
                                                                            {"&gt;", '>'},
                                                                            {"&quot;", '"'},
                                                                            {"&#39;", '\''},
                                                                            {"&#x27;", '\''},
                                                                            {"&#34;", '"'},
                                                                            {"&#43;", '+'},
                                                                            {"&#61;", '='}});
// No others are passed on, since they could lead to what is hidden.
constexpr std::array kept_attributes = {"data-requires-python", "data-yanked", "data-core-metadata",
                                        "data-upload-time"};

std::string escaped(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    const auto* const end = entities.begin() + 4;
    const auto* const entity =
        std::find_if(entities.begin(), end, [&](const auto& one) { return one.second == letter; });
    out += entity == end ? std::string_view(&letter, 1) : entity->first;
  }
  return out;
}

std::string unescaped(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto* const entity = std::ranges::find_if(
        entities, [&](const auto& one) { return text[0] == '&' && text.starts_with(one.first); });
    out += entity == entities.end() ? text[0] : entity->second;
    text.remove_prefix(entity == entities.end() ? 1 : entity->first.size());
  }
  return out;
}

// From a link's attributes.
void add_file(Package& package, StringMap link) {
  const std::string_view href = link["href"];
  const std::string_view url = href.substr(0, href.find('#'));
  const std::string_view path = url.substr(0, url.find('?'));
  Release release = {.file = percent_decoded(path.substr(path.rfind('/') + 1)),
                     .url = std::string(url)};
  if (link.contains("filename")) release.file = link["filename"];
  if (release.file.empty() || url.empty()) return;
  if (link.contains("data-upload-time")) release.time = parse_time(link["data-upload-time"]);
  release.text = concat("<a href=\"/files/", package.name, "/", percent_encoded(release.file),
                        escaped(href.substr(url.size())), "\"");
  for (const char* name : kept_attributes) {
    if (link.contains(name)) release.text += concat(" ", name, "=\"", escaped(link[name]), "\"");
  }
  release.text += concat(">", escaped(release.file), "</a><br>\n");
  package.releases.push_back(std::move(release));
}

std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

// `html` is just after a tag's name.
StringMap take_attributes(std::string_view& html) {
  StringMap attributes;
  for (;;) {
    html.remove_prefix(std::min(html.find_first_not_of(" \t\r\n/"), html.size()));
    if (html.empty() || html[0] == '>') return attributes;
    std::string& value = attributes[lower_case(take_until(html, " \t\r\n=>"))];
    if (!html.starts_with('=')) continue;
    html.remove_prefix(1);
    const bool is_quoted = html.starts_with('"') || html.starts_with('\'');
    const std::string_view ends = is_quoted ? html.substr(0, 1) : " \t\r\n>";
    html.remove_prefix(is_quoted ? 1 : 0);
    value = unescaped(take_until(html, ends));
    html.remove_prefix(is_quoted && !html.empty() ? 1 : 0);
  }
}

void read_html(Package& package, std::string_view html) {
  for (take_until(html, "<"); html.size() > 2; take_until(html, "<")) {
    const bool is_link = (html[1] == 'a' || html[1] == 'A') && spaces.contains(html[2]);
    html.remove_prefix(is_link ? 2 : 1);
    if (is_link) add_file(package, take_attributes(html));
  }
}

std::string hash_in(const boost::json::value& hashes) {
  const std::string digest = text_of(member(hashes, "sha256"));
  return digest.empty() ? "" : "sha256=" + digest;
}

Result<> read_json(Package& package, std::string_view body) {
  DSEC_ASSIGN(const boost::json::value document, parse_document(body));
  const boost::json::array* files = member(document, "files").if_array();
  if (files == nullptr) return platform_fault("its listing has no files");
  for (const boost::json::value& file : *files) {
    StringMap link = {{"href", text_of(member(file, "url"))},
                      {"filename", text_of(member(file, "filename"))}};
    if (const std::string hash = hash_in(member(file, "hashes")); !hash.empty())
      link["href"] = concat(link["href"].substr(0, link["href"].find('#')), "#", hash);
    for (const char* name : {"requires-python", "upload-time", "yanked"}) {
      const boost::json::value& value = member(file, name);
      if (value.is_string() || value == boost::json::value(true))
        link[concat("data-", name)] = text_of(value);
    }
    if (const std::string hash = hash_in(member(file, "core-metadata")); !hash.empty())
      link["data-core-metadata"] = hash;
    add_file(package, std::move(link));
  }
  return {};
}

}  // namespace

Result<Package> read_pypi(const std::string& name, std::string_view body, bool is_json) {
  Package package = {.name = name};
  if (is_json) {
    DSEC_TRY(read_json(package, body));
  } else {
    read_html(package, body);
  }
  return package;
}

std::string show_pypi(const Package& package, const PackageFilter& filter) {
  std::string page = concat("<!DOCTYPE html>\n<html><head><title>Links for ", package.name,
                            "</title></head><body>\n");
  for (const Release& release : package.releases) {
    if (filter.shows(release.time)) page += release.text;
  }
  return page + "</body></html>\n";
}

}  // namespace dsec::egress
