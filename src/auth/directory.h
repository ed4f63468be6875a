#pragma once

#include <map>
#include <shared_mutex>

#include "meta/store.h"
#include "model/access.h"

namespace dsec {

struct TokenRecord {
  TokenInfo info;
  std::string hash;

  static void fields(auto& self, auto&& visit) {
    visit("info", self.info);
    visit("hash", self.hash);
  }
};

// Projects, principals and tokens: in a store, and whole in memory so that no call waits for that.
// It checks nobody's right to change them. Safe from any thread; changes block, and take turns.
class Directory {
 public:
  static Result<std::unique_ptr<Directory>> open(meta::Store& store);
  explicit Directory(meta::Store& store);

  // For a store that others change too, in the place of `open`: the keys to follow, and a change.
  static std::vector<std::string> prefixes();
  Result<> apply(std::string_view key, const std::string* value);

  // What the holder of that token is in `project`, by default its own. An empty id is the admin
  // token's. A token holds no more than the one that issued it holds now.
  Result<Caller> caller_for(const std::string& token,
                            const std::optional<std::string>& project) const;

  std::optional<ProjectInfo> project(const std::string& name) const;
  Result<bool> was_removed(const std::string& project) const;  // blocking
  std::optional<PrincipalInfo> principal(const std::string& name) const;
  std::optional<TokenRecord> token(const std::string& id) const;
  // That project and those around it, from the inside out.
  std::vector<ProjectInfo> projects_over(std::string_view name) const;

  // Those in or within a project, or all if `outer` is empty.
  std::vector<ProjectInfo> projects(std::string_view outer) const;
  std::vector<PrincipalInfo> principals(std::string_view outer) const;
  std::vector<TokenInfo> tokens(std::string_view outer) const;

  Result<> put(const ProjectInfo& project);
  Result<> put(const PrincipalInfo& principal);
  Result<> put(const TokenRecord& token);

  // Each with all that depends on it.
  Result<> erase_project(const std::string& name);
  Result<> erase_principal(const std::string& name);
  Result<> erase_token(const std::string& id);

 private:
  template <class Record>
  using Table = std::map<std::string, Record, std::less<>>;

  template <class Record>
  Result<> apply_to(Table<Record>& table, std::string_view name, const std::string* value);
  template <class Record>
  Result<> write(std::string_view prefix, Table<Record>& table, const std::string& key,
                 const Record* record);
  template <class Record>
  std::optional<Record> read(const Table<Record>& table, const std::string& key) const;
  Result<Rights> rights_of_token(std::string id) const;

  meta::Store& store_;
  mutable std::shared_mutex mutex_;
  Table<ProjectInfo> projects_;
  Table<PrincipalInfo> principals_;
  Table<TokenRecord> tokens_;
};

}  // namespace dsec
