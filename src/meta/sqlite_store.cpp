#include <sys/stat.h>

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "base/file.h"
#include "base/log.h"
#include "base/spare_room.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "meta/database.h"
#include "meta/store.h"

namespace dsec::meta {
namespace {

constexpr int format_version = 1;
constexpr auto sync_interval = std::chrono::milliseconds(400);

// Rewinding the log is the one step during which a caller can wait for the disk. So it is left for
// a quiet moment, unless the log has grown very long. In pages of 4 KiB.
constexpr int rewind_when_quiet = 4096;
constexpr int rewind_regardless = 32768;

// A larger value is no record of the node's own, and must not use up the spare room.
constexpr size_t most_urgent_bytes = 64 * KiB;
// A new database, with its log and the log's index.
constexpr size_t opening_bytes = 64 * KiB;

std::string folder_of(const std::string& path) { return std::filesystem::path(path).parent_path(); }

Result<> write_format_version(Database& database) {
  DSEC_TRY(database.execute(concat("PRAGMA user_version = ", format_version)));
  return {};
}

// SQLite keeps it beside the file that a symbolic link leads to.
std::string log_of(const std::string& path) {
  return std::filesystem::canonical(path).string() + "-wal";
}

Result<Database> connect(const std::string& path) {
  DSEC_ASSIGN(Database database, Database::open(path));
  if (struct stat log = {}; stat(log_of(path).c_str(), &log) == 0 && log.st_size > 0) {
    DSEC_TRY(with_spare_room(folder_of(path), Database::log_index_bytes(log.st_size),
                             [&] { return database.make_log_index(log.st_size); }));
  }
  DSEC_ASSIGN(const std::string version, database.execute("PRAGMA user_version"));
  if (parse_number<int>(version) > format_version) {
    return platform_fault(concat("a newer DSec wrote it, in format ", version,
                                 "; this one reads format ", format_version));
  }
  DSEC_ASSIGN(const std::string mode, database.execute("PRAGMA journal_mode = WAL"));
  if (mode != "wal") return platform_fault("its file system cannot hold a write-ahead log");
  DSEC_TRY(database.execute("PRAGMA synchronous = NORMAL"));
  return database;
}

// A commit only appends to the write-ahead log, in the page cache. A thread syncs the log through a
// descriptor of its own, and checkpoints through a connection of its own.
class SqliteStore final : public Store {
 public:
  SqliteStore(Database database, Database checkpointer)
      : database_(std::move(database)), checkpointer_(std::move(checkpointer)) {}

  Result<> start(const std::string& path) {
    folder_ = folder_of(path);
    database_.track_log_length(log_pages_);
    DSEC_TRY(database_.execute(
        "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)"));
    DSEC_TRY(with_spare_room(folder_, 0, [&] { return write_format_version(database_); }));
    DSEC_ASSIGN(put_, database_.prepare("INSERT INTO entries VALUES (?1, ?2) "
                                        "ON CONFLICT (key) DO UPDATE SET value = ?2"));
    DSEC_ASSIGN(erase_, database_.prepare("DELETE FROM entries WHERE key = ?1"));
    DSEC_ASSIGN(begin_, database_.prepare("BEGIN IMMEDIATE"));
    DSEC_ASSIGN(commit_, database_.prepare("COMMIT"));
    DSEC_ASSIGN(get_, database_.prepare("SELECT value FROM entries WHERE key = ?1"));
    DSEC_ASSIGN(scan_, database_.prepare("SELECT key, value FROM entries "
                                         "WHERE key >= ?1 AND key < ?2 ORDER BY key"));
    DSEC_ASSIGN(scan_to_end_,
                database_.prepare("SELECT key, value FROM entries WHERE key >= ?1 ORDER BY key"));
    DSEC_ASSIGN(log_, open_at(AT_FDCWD, log_of(path), O_RDONLY));
    syncer_ = std::jthread([this](const std::stop_token& stop) { keep_syncing(stop); });
    return {};
  }

  Result<> put(std::string_view key, std::string_view value) override {
    const std::lock_guard lock(mutex_);
    return write(value.size(), [&] { return put_.run({key, value}); });
  }

  Result<> erase(std::string_view key) override {
    const std::lock_guard lock(mutex_);
    return write(0, [&] { return erase_.run({key}); });
  }

  Result<> apply(std::span<const Edit> edits) override {
    size_t bytes = 0;
    for (const Edit& edit : edits) bytes += edit.value ? edit.value->size() : 0;
    const std::lock_guard lock(mutex_);
    return write(bytes, [&] {
      Result<> committed = commit(edits);
      // It fails where SQLite has rolled back by itself.
      if (!committed) std::ignore = database_.execute("ROLLBACK");
      return committed;
    });
  }

  Result<std::optional<std::string>> get(std::string_view key) override {
    const std::lock_guard lock(mutex_);
    std::optional<std::string> value;
    DSEC_TRY(get_.run({key}, [&](const Statement::Row& row) { value = row[0]; }));
    return value;
  }

  Result<std::vector<Entry>> scan(std::string_view prefix) override {
    std::vector<Entry> entries;
    auto collect = [&](const Statement::Row& row) {
      entries.push_back({.key = std::string(row[0]), .value = std::string(row[1])});
    };
    // The first key past all that have the prefix, if there is one.
    std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
    if (!end.empty()) ++end.back();
    const std::lock_guard lock(mutex_);
    DSEC_TRY(end.empty() ? scan_to_end_.run({prefix}, collect) : scan_.run({prefix, end}, collect));
    return entries;
  }

  Result<> exclusively(const std::function<Result<>()>& work) override {
    const std::lock_guard lock(turn_);
    return work();
  }

 private:
  Result<> write(size_t bytes, const std::function<Result<>()>& statements) {
    unsynced_ = true;
    return bytes > most_urgent_bytes ? statements() : with_spare_room(folder_, bytes, statements);
  }

  Result<> commit(std::span<const Edit> edits) {
    DSEC_TRY(begin_.run({}));
    for (const auto& [key, value] : edits) {
      DSEC_TRY(value ? put_.run({key, *value}) : erase_.run({key}));
    }
    return commit_.run({});
  }

  void keep_syncing(const std::stop_token& stop) {
    std::condition_variable_any timer;
    while (!stop.stop_requested()) {
      std::unique_lock lock(mutex_);
      timer.wait_for(lock, stop, sync_interval, [] { return false; });
      const bool written = std::exchange(unsynced_, false);
      const bool too_long = log_pages_ >= (written ? rewind_regardless : rewind_when_quiet);
      lock.unlock();
      if (written) report(sync_log());
      if (too_long) report(rewind_log());
    }
  }

  static void report(const Result<>& step) {
    if (!step) log_error("cannot sync the metadata: " + step.error().message);
  }

  Result<> sync_log() {
    DSEC_TRY(DSEC_SYS("fdatasync", fdatasync(log_.get())));
    return {};
  }

  Result<> rewind_log() {
    // Each pass copies what was written during the one before, so little is left for the last.
    constexpr std::string_view checkpoint = "PRAGMA wal_checkpoint(PASSIVE)";
    DSEC_TRY(checkpointer_.execute(checkpoint));
    DSEC_TRY(checkpointer_.execute(checkpoint));
    const std::lock_guard lock(mutex_);
    DSEC_TRY(checkpointer_.execute(checkpoint));
    // The first write after a complete checkpoint rewinds the log and syncs its header.
    return write_format_version(database_);
  }

  std::string folder_;
  std::mutex turn_;
  std::mutex mutex_;  // guards all but checkpointer_ and log_, which only syncer_ uses
  int log_pages_ = 0;
  bool unsynced_ = true;
  Database database_;
  Statement put_;
  Statement erase_;
  Statement begin_;
  Statement commit_;
  Statement get_;
  Statement scan_;
  Statement scan_to_end_;
  Database checkpointer_;
  Fd log_;
  std::jthread syncer_;
};

Result<std::unique_ptr<Store>> open_store(const std::string& path) {
  // Made here for its mode, which SQLite copies to the log: records hold sandboxes' environments.
  if (auto made = open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600);
      !failed_with(made, EEXIST)) {
    DSEC_TRY(std::move(made));
  }
  DSEC_ASSIGN(Database database, connect(path));
  DSEC_ASSIGN(Database checkpointer, connect(path));
  auto store = std::make_unique<SqliteStore>(std::move(database), std::move(checkpointer));
  DSEC_TRY(store->start(path));
  return store;
}

}  // namespace

Result<std::unique_ptr<Store>> open_sqlite(const std::string& path) {
  auto store = with_spare_room(folder_of(path), opening_bytes, [&] { return open_store(path); });
  if (!store) return with_context(std::move(store.error()), "cannot use " + quote(path));
  return store;
}

}  // namespace dsec::meta
