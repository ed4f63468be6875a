#pragma once

#include "egress/policy/policy.h"

// A package as an index lists it: read from upstream once, and shown to each sandbox by its rules.
namespace dsec::egress {

// A file of pypi's, or a version of npm's.
struct Release {
  std::string file;  // the name by which the gateway's index offers it
  std::string url;   // upstream's, which may be relative to the listing
  std::optional<double> time;
  std::string text;  // its entry in the gateway's listing

  // For npm.
  std::string version;
  std::string time_text;
};

struct Package {
  std::string name;
  Url source;  // of the listing, after redirects
  std::vector<Release> releases;
  StringMap tags;
};

// JSON (PEP 691) or HTML (PEP 503).
Result<Package> read_pypi(const std::string& name, std::string_view body, bool is_json);
std::string show_pypi(const Package& package, const PackageFilter& filter);

Result<Package> read_npm(const std::string& name, std::string_view body);
std::string show_npm(const Package& package, const PackageFilter& filter);

}  // namespace dsec::egress
