#include "guest/accounts.h"

#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "model/id_range.h"

namespace dsec::guest {
namespace {

using Row = std::vector<std::string_view>;

std::optional<uint32_t> parse_id(std::string_view text) {
  const std::optional<uint32_t> id = parse_number<uint32_t>(text);
  return id < sandbox_id_count ? id : std::nullopt;
}

// Both files have a name first and an id third.
std::vector<Row> rows_of(std::string_view text, size_t columns) {
  std::vector<Row> rows;
  for (const std::string_view line : split(text, '\n')) {
    Row row = split(trim(line), ':');
    if (row.size() >= columns && parse_id(row[2])) rows.push_back(std::move(row));
  }
  return rows;
}

const Row* find_row(const std::vector<Row>& rows, std::string_view name_or_id) {
  const size_t column = parse_id(name_or_id) ? 2 : 0;
  const auto found =
      std::ranges::find_if(rows, [&](const Row& row) { return row[column] == name_or_id; });
  return found == rows.end() ? nullptr : &*found;
}

std::optional<uint32_t> id_of(const Row* row, std::string_view name_or_id) {
  if (row != nullptr) return parse_id((*row)[2]);
  return name_or_id == "root" ? 0 : parse_id(name_or_id);
}

// The sandbox may have put anything there; all but a regular file reads as empty. A layer that
// cannot be read must not, or the sandbox would run with the wrong groups and home.
Result<std::string> read_table(const std::string& path) {
  const Result<Fd> file =
      open_resolved(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_MAGICLINKS);
  struct stat status{};
  if (!file || fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const Result<std::string> text = read_all(file->get(), MiB);
  if (failed_with(text, EIO)) return system_failure("read " + path, EIO);
  return text.value_or("");
}

}  // namespace

Result<Account> find_account(std::string_view user, std::string_view passwd,
                             std::string_view group) {
  const size_t colon = user.find(':');
  std::string_view name = user.substr(0, colon);
  if (name.empty()) name = "root";
  const std::string_view group_name = colon == std::string_view::npos ? "" : user.substr(colon + 1);

  const std::vector<Row> users = rows_of(passwd, 6);
  const Row* entry = find_row(users, name);
  const std::optional<uint32_t> uid = id_of(entry, name);
  if (!uid)
    return invalid_request(concat("no user ", quote(name), " in the sandbox's /etc/passwd"));
  Account account = {.uid = *uid};
  if (entry != nullptr) {
    account.gid = parse_id((*entry)[3]).value_or(0);
    if (!(*entry)[5].empty()) account.home = (*entry)[5];
  }

  const std::vector<Row> groups = rows_of(group, 4);
  if (!group_name.empty()) {
    const std::optional<uint32_t> gid = id_of(find_row(groups, group_name), group_name);
    if (!gid) {
      return invalid_request(
          concat("no group ", quote(group_name), " in the sandbox's /etc/group"));
    }
    account.gid = *gid;
  }
  account.groups = {account.gid};
  if (entry == nullptr || !group_name.empty()) return account;
  for (const Row& row : groups) {
    const gid_t gid = parse_id(row[2]).value_or(account.gid);
    const bool is_member = std::ranges::count(split(row[3], ','), (*entry)[0]) > 0;
    if (is_member && gid != account.gid && account.groups.size() < NGROUPS_MAX) {
      account.groups.push_back(gid);
    }
  }
  return account;
}

Result<Account> find_account(std::string_view user) {
  DSEC_ASSIGN(const std::string passwd, read_table("/etc/passwd"));
  DSEC_ASSIGN(const std::string group, read_table("/etc/group"));
  return find_account(user, passwd, group);
}

}  // namespace dsec::guest
