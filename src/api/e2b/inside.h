#pragma once

#include "api/e2b/call.h"

namespace dsec::api::e2b {

// The user that an envd call names, if any.
Result<std::optional<std::string>> named_user(const DoorCall& call);

// A sandbox's users and files, for one call. It reads the accounts only when it must.
class Inside {
 public:
  explicit Inside(DoorCall& call) : call_(call) {}

  // Unauthenticated if the sandbox has no such user, as with envd.
  Task<Result<>> check_user();
  // Absolute and plain. Relative paths and "~" start at the user's home.
  Task<Result<std::string>> resolve(std::string path);

  Task<Result<FileInfo>> stat(std::string path);
  Task<Result<>> make_directories(std::string path);
  // For making `path`. As with envd that takes root's rights, but for a third user.
  Result<FileRequest> request_to_make(std::string path) const;

  // An EntryInfo, as JSON.
  Task<Result<std::string>> describe(const std::string& path, const FileInfo& info);
  Task<Result<std::string>> describe(std::string path);

 private:
  struct Table {
    std::vector<std::vector<std::string>> rows;
    StringMap names_by_id;
  };

  Task<Result<>> load(std::optional<Table>& table, std::string path);
  Task<Result<std::string>> name_of_id(std::optional<Table>& table, std::string path, int64_t id);
  Task<Result<std::string>> home();
  Task<Result<std::string_view>> type_behind_link(const std::string& path);

  DoorCall& call_;
  std::optional<Table> users_;
  std::optional<Table> groups_;
  size_t links_followed_ = 0;
};

std::string last_part_of(std::string_view path);
std::string path_within(std::string_view directory, std::string_view name);

}  // namespace dsec::api::e2b
