#include "meta/database.h"

#include <sqlite3.h>

#include <cerrno>

#include "base/defer.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::meta {
namespace {

// Each indexes 4,096 pages of the log.
constexpr int region_bytes = 32768;
constexpr uint64_t log_bytes_per_region = uint64_t{4096} * 4096;

Failure last_error(sqlite3* connection) {
  Failure failure = platform_fault(concat("SQLite: ", sqlite3_errmsg(connection)));
  const int status = sqlite3_errcode(connection);
  const bool is_of_system = status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
  if (status == SQLITE_FULL || (is_of_system && sqlite3_system_errno(connection) == ENOSPC))
    failure.error().system_errno = ENOSPC;
  return failure;
}

}  // namespace

std::string_view Statement::Row::operator[](int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

void Statement::Finalize::operator()(sqlite3_stmt* prepared) const { sqlite3_finalize(prepared); }

Result<> Statement::run(std::initializer_list<std::string_view> arguments,
                        const std::function<void(const Row&)>& on_row) {
  sqlite3_stmt* statement = prepared_.get();
  const Defer reset([statement] { sqlite3_reset(statement); });
  int position = 0;
  for (const std::string_view argument : arguments) {
    // A null pointer would bind NULL.
    const char* bytes = argument.empty() ? "" : argument.data();
    if (sqlite3_bind_blob64(statement, ++position, bytes, argument.size(), SQLITE_STATIC) !=
        SQLITE_OK) {
      return last_error(sqlite3_db_handle(statement));
    }
  }
  for (;;) {
    const int status = sqlite3_step(statement);
    if (status == SQLITE_DONE) return {};
    if (status != SQLITE_ROW) return last_error(sqlite3_db_handle(statement));
    if (on_row) on_row(Row(statement));
  }
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

Result<Database> Database::open(const std::string& path) {
  constexpr int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &connection, flags, nullptr);
  Database database;
  database.connection_.reset(connection);
  if (status != SQLITE_OK) return last_error(connection);
  // An operator's sqlite3 shell may hold a lock for a moment.
  sqlite3_busy_timeout(connection, 5000);
  return database;
}

uint64_t Database::log_index_bytes(uint64_t log_bytes) {
  return (1 + (log_bytes / log_bytes_per_region)) * region_bytes;
}

Result<> Database::make_log_index(uint64_t log_bytes) {
  sqlite3_file* file = nullptr;
  if (sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_FILE_POINTER,
                           static_cast<void*>(&file)) != SQLITE_OK)
    return last_error(connection_.get());
  const auto last = static_cast<int>(log_bytes / log_bytes_per_region);
  volatile void* region = nullptr;
  // As SQLite does, or another process that is closing the database could unlink this index.
  int status = file->pMethods->xLock(file, SQLITE_LOCK_SHARED);
  if (status == SQLITE_OK) status = file->pMethods->xShmMap(file, last, region_bytes, 1, &region);
  if (status == SQLITE_OK) return {};
  const bool lacks_room = status == SQLITE_IOERR_SHMSIZE && errno == ENOSPC;
  file->pMethods->xShmUnmap(file, 0);
  file->pMethods->xUnlock(file, SQLITE_LOCK_NONE);
  // The first read waits for a lock, and reports all else.
  return lacks_room ? system_failure("make the index of the log", ENOSPC) : Result<>();
}

Result<Statement> Database::prepare(std::string_view sql) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &prepared,
                         nullptr) != SQLITE_OK) {
    return last_error(connection_.get());
  }
  return Statement(prepared);
}

Result<std::string> Database::execute(std::string_view sql) {
  DSEC_ASSIGN(Statement statement, prepare(sql));
  std::string value;
  DSEC_TRY(statement.run({}, [&](const Statement::Row& row) { value = row[0]; }));
  return value;
}

Result<> Database::copy_to(Database& target) {
  sqlite3* const into = target.connection_.get();
  sqlite3_backup* const copy = sqlite3_backup_init(into, "main", connection_.get(), "main");
  if (copy == nullptr) return last_error(into);
  // In one step, since a write between two would have it start again.
  const int status = sqlite3_backup_step(copy, -1);
  sqlite3_backup_finish(copy);
  if (status != SQLITE_DONE) return platform_fault(concat("SQLite: ", sqlite3_errstr(status)));
  return {};
}

void Database::track_log_length(int& pages) {
  auto record = [](void* target, sqlite3* /*connection*/, const char* /*name*/, int length) {
    *static_cast<int*>(target) = length;
    return SQLITE_OK;
  };
  sqlite3_wal_hook(connection_.get(), record, &pages);
}

}  // namespace dsec::meta
