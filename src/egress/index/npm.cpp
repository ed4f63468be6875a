#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "egress/index/documents.h"
#include "egress/index/package.h"

namespace dsec::egress {
namespace {

std::string as_json(std::string_view text) {
  return boost::json::serialize(boost::json::value(text));
}

// Orders versions well enough to find the latest: any release comes after every prerelease.
auto rank_of(const Release& release) {
  std::string_view version = release.version;
  version = version.substr(0, version.find('+'));
  std::vector<uint64_t> numbers;
  for (const std::string_view part : split(version.substr(0, version.find('-')), '.'))
    numbers.push_back(parse_number<uint64_t>(part).value_or(0));
  return std::tuple(!version.contains('-'), numbers, release.time);
}

}  // namespace

Result<Package> read_npm(const std::string& name, std::string_view body) {
  DSEC_ASSIGN(boost::json::value document, parse_document(body));
  if (!document.is_object()) return platform_fault("its listing is not an object");
  Package package = {.name = name};
  // A package that was withdrawn has none.
  if (!member(document, "versions").is_object()) return package;
  for (auto& entry : document.at("versions").get_object()) {
    boost::json::value& manifest = entry.value();
    Release release = {.url = text_of(member(member(manifest, "dist"), "tarball")),
                       .version = std::string(entry.key()),
                       .time_text = text_of(member(member(document, "time"), entry.key()))};
    if (release.url.empty()) continue;
    release.time = parse_time(release.time_text);
    release.file = concat(name.substr(name.find('/') + 1), "-", release.version, ".tgz");
    manifest.at("dist").at("tarball") =
        concat("http://npm", own_suffix, "/", name, "/-/", percent_encoded(release.file));
    manifest.get_object().erase("readme");
    release.text = boost::json::serialize(manifest);
    package.releases.push_back(std::move(release));
  }
  if (const boost::json::object* tags = member(document, "dist-tags").if_object()) {
    for (const auto& tag : *tags) package.tags[std::string(tag.key())] = text_of(tag.value());
  }
  return package;
}

// The description and readme at the top are the newest release's, so they are left out.
std::string show_npm(const Package& package, const PackageFilter& filter) {
  std::string versions;
  std::string times;
  std::set<std::string_view> shown;
  const Release* latest = nullptr;
  for (const Release& release : package.releases) {
    if (!filter.shows(release.time)) continue;
    const std::string key = as_json(release.version);
    versions += concat(versions.empty() ? "" : ",", key, ":", release.text);
    if (release.time)
      times += concat(times.empty() ? "" : ",", key, ":", as_json(release.time_text));
    shown.insert(release.version);
    if (latest == nullptr || rank_of(*latest) < rank_of(release)) latest = &release;
  }
  StringMap tags = package.tags;
  std::erase_if(tags, [&](const auto& tag) { return !shown.contains(tag.second); });
  if (latest != nullptr) tags.emplace("latest", latest->version);
  Texts tag_members;
  for (const auto& [tag, version] : tags)
    tag_members.push_back(concat(as_json(tag), ":", as_json(version)));
  return concat(R"({"name":)", as_json(package.name), R"(,"dist-tags":{)", join(tag_members, ","),
                R"(},"versions":{)", versions, R"(},"time":{)", times, "}}");
}

}  // namespace dsec::egress
