#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

// The little that is needed of a repository's config file. Includes are not followed.
namespace dsec::leaks::git {

// `key` is in lower case, and may be in any section.
std::vector<std::string_view> settings_in(std::string_view config, std::string_view key);
// The first, or empty.
std::string_view setting_in(std::string_view config, std::string_view key);
size_t id_size_in(std::string_view config);

// Without the sections of branches that are among those refs, or whose upstream is.
std::string without_branches(std::string_view config, const std::set<std::string>& refs);

}  // namespace dsec::leaks::git
