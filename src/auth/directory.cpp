#include "auth/directory.h"

#include <mutex>

#include "base/text.h"
#include "base/units.h"
#include "json/json.h"

namespace dsec {
namespace {

constexpr std::string_view project_prefix = "access/projects/";
constexpr std::string_view principal_prefix = "access/principals/";
constexpr std::string_view removed_prefix = "access/removed/";
constexpr std::string_view token_prefix = "access/tokens/";

std::string_view home_of(std::string_view principal) {
  return principal.substr(0, principal.find(':'));
}

bool is_listed_under(std::string_view project, std::string_view outer) {
  return outer.empty() || is_within(project, outer);
}

}  // namespace

Directory::Directory(meta::Store& store) : store_(store) {
  projects_[default_project] = {.name = default_project, .rights = list_of(Rights().set())};
}

template <class Record>
Result<> Directory::apply_to(Table<Record>& table, std::string_view name,
                             const std::string* value) {
  Result<Record> record =
      value != nullptr ? json::parse<Record>(*value, json::Unknown::ignore) : Record();
  const std::lock_guard lock(mutex_);
  // One that cannot be read may have had rights taken away.
  table.erase(std::string(name));
  if (!record) return with_context(record.error(), "the record of " + quote(name));
  if (value != nullptr) table.emplace(name, std::move(*record));
  return {};
}

std::vector<std::string> Directory::prefixes() {
  return {std::string(project_prefix), std::string(principal_prefix), std::string(token_prefix)};
}

Result<> Directory::apply(std::string_view key, const std::string* value) {
  if (key.starts_with(project_prefix))
    return apply_to(projects_, key.substr(project_prefix.size()), value);
  if (key.starts_with(principal_prefix))
    return apply_to(principals_, key.substr(principal_prefix.size()), value);
  if (key.starts_with(token_prefix))
    return apply_to(tokens_, key.substr(token_prefix.size()), value);
  return {};
}

// With no `record` it erases.
template <class Record>
Result<> Directory::write(std::string_view prefix, Table<Record>& table, const std::string& key,
                          const Record* record) {
  DSEC_TRY(record != nullptr ? store_.put(concat(prefix, key), json::dump(*record))
                             : store_.erase(concat(prefix, key)));
  const std::lock_guard lock(mutex_);
  if (record != nullptr) {
    table[key] = *record;
  } else {
    table.erase(key);
  }
  return {};
}

template <class Record>
std::optional<Record> Directory::read(const Table<Record>& table, const std::string& key) const {
  const std::shared_lock lock(mutex_);
  const auto found = table.find(key);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

Result<std::unique_ptr<Directory>> Directory::open(meta::Store& store) {
  auto opened = std::make_unique<Directory>(store);
  for (const std::string& prefix : prefixes()) {
    DSEC_ASSIGN(const std::vector<meta::Entry> entries, store.scan(prefix));
    for (const meta::Entry& entry : entries) DSEC_TRY(opened->apply(entry.key, &entry.value));
  }
  return opened;
}

Result<Rights> Directory::rights_of_token(std::string id) const {
  Rights rights = Rights().set();
  while (!id.empty()) {
    const auto token = tokens_.find(id);
    const auto principal =
        token == tokens_.end() ? principals_.end() : principals_.find(token->second.info.principal);
    if (principal == principals_.end()) return unauthenticated("the token has been revoked");
    const TokenInfo& info = token->second.info;
    if (info.expires_at && *info.expires_at <= unix_seconds())
      return unauthenticated("the token has expired");
    rights &= rights_from(principal->second.rights);
    id = info.issued_by.value_or("");
  }
  return rights;
}

Result<Caller> Directory::caller_for(const std::string& token,
                                     const std::optional<std::string>& project) const {
  const std::shared_lock lock(mutex_);
  Caller caller = {
      .principal = "admin", .token = token, .home = default_project, .is_operator = token.empty()};
  DSEC_ASSIGN(caller.rights, rights_of_token(token));
  if (!caller.is_operator) {
    caller.principal = tokens_.at(token).info.principal;
    caller.home = home_of(caller.principal);
  }
  caller.project = project.value_or(caller.home);
  if (!caller.reaches(caller.project)) {
    return permission_denied(concat("this token is for the project ", quote(caller.home),
                                    " and those within it, not ", quote(caller.project)));
  }
  if (!projects_.contains(caller.project))
    return not_found("there is no project " + quote(caller.project));
  for (std::string_view name = caller.home; !name.empty() && !caller.is_operator;
       name = parent_project(name)) {
    const auto found = projects_.find(name);
    caller.rights &= found == projects_.end() ? Rights() : rights_from(found->second.rights);
  }
  return caller;
}

Result<bool> Directory::was_removed(const std::string& project) const {
  DSEC_ASSIGN(const std::optional<std::string> mark, store_.get(concat(removed_prefix, project)));
  return mark.has_value();
}

std::optional<ProjectInfo> Directory::project(const std::string& name) const {
  return read(projects_, name);
}

std::optional<PrincipalInfo> Directory::principal(const std::string& name) const {
  return read(principals_, name);
}

std::optional<TokenRecord> Directory::token(const std::string& id) const {
  return read(tokens_, id);
}

std::vector<ProjectInfo> Directory::projects_over(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  std::vector<ProjectInfo> found;
  for (; !name.empty(); name = parent_project(name)) {
    if (const auto entry = projects_.find(name); entry != projects_.end())
      found.push_back(entry->second);
  }
  return found;
}

std::vector<ProjectInfo> Directory::projects(std::string_view outer) const {
  const std::shared_lock lock(mutex_);
  std::vector<ProjectInfo> found;
  for (auto at = projects_.lower_bound(outer);
       at != projects_.end() && at->first.starts_with(outer); ++at) {
    if (is_listed_under(at->first, outer)) found.push_back(at->second);
  }
  return found;
}

std::vector<PrincipalInfo> Directory::principals(std::string_view outer) const {
  const std::shared_lock lock(mutex_);
  std::vector<PrincipalInfo> found;
  for (auto at = principals_.lower_bound(outer);
       at != principals_.end() && at->first.starts_with(outer); ++at) {
    if (is_listed_under(home_of(at->first), outer)) found.push_back(at->second);
  }
  return found;
}

std::vector<TokenInfo> Directory::tokens(std::string_view outer) const {
  const std::shared_lock lock(mutex_);
  std::vector<TokenInfo> found;
  for (const auto& [id, token] : tokens_) {
    if (is_listed_under(home_of(token.info.principal), outer)) found.push_back(token.info);
  }
  return found;
}

Result<> Directory::put(const ProjectInfo& project) {
  return write(project_prefix, projects_, project.name, &project);
}

Result<> Directory::put(const PrincipalInfo& principal) {
  return write(principal_prefix, principals_, principal.name, &principal);
}

Result<> Directory::put(const TokenRecord& token) {
  return write(token_prefix, tokens_, token.info.id, &token);
}

Result<> Directory::erase_project(const std::string& name) {
  for (const PrincipalInfo& member : principals(name)) DSEC_TRY(erase_principal(member.name));
  DSEC_TRY(store_.put(concat(removed_prefix, name), "{}"));
  return write<ProjectInfo>(project_prefix, projects_, name, nullptr);
}

Result<> Directory::erase_principal(const std::string& name) {
  for (const TokenInfo& held : tokens(home_of(name))) {
    if (held.principal == name) DSEC_TRY(erase_token(held.id));
  }
  return write<PrincipalInfo>(principal_prefix, principals_, name, nullptr);
}

// Those that it issued are void from the first write on, and the rest only tidies.
Result<> Directory::erase_token(const std::string& id) {
  const std::optional<TokenRecord> first = token(id);
  if (!first) return {};
  std::multimap<std::string, std::string> issued;
  for (const TokenInfo& other : tokens(home_of(first->info.principal))) {
    if (other.issued_by) issued.emplace(*other.issued_by, other.id);
  }
  for (std::vector<std::string> left = {id}; !left.empty();) {
    const std::string next = std::move(left.back());
    left.pop_back();
    DSEC_TRY(write<TokenRecord>(token_prefix, tokens_, next, nullptr));
    for (auto [at, end] = issued.equal_range(next); at != end; ++at) left.push_back(at->second);
  }
  return {};
}

}  // namespace dsec
