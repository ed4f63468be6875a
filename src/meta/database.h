#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct sqlite3;
struct sqlite3_stmt;

// The little of SQLite that the store needs. One thread at a time may use a connection.
namespace dsec::meta {

class Statement {
 public:
  // The current row. Its columns are valid until the callback returns.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    std::string_view operator[](int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  Statement() = default;
  explicit Statement(sqlite3_stmt* prepared) : prepared_(prepared) {}

  // Binds the arguments as blobs and runs to the end.
  Result<> run(std::initializer_list<std::string_view> arguments,
               const std::function<void(const Row&)>& on_row = {});

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* prepared) const;
  };
  std::unique_ptr<sqlite3_stmt, Finalize> prepared_;
};

class Database {
 public:
  static Result<Database> open(const std::string& path);

  // Before the first read. Takes the disk space for the index of a log of that size all at once.
  // SQLite would take it bit by bit as it reads the log, when others may have filled the disk
  // again.
  Result<> make_log_index(uint64_t log_bytes);
  static uint64_t log_index_bytes(uint64_t log_bytes);

  Result<Statement> prepare(std::string_view sql);

  // Runs one statement, and gives the first column of its last row, if it has rows.
  Result<std::string> execute(std::string_view sql);

  // Replaces all of `target` with this database as it is at one moment.
  Result<> copy_to(Database& target);

  // Turns automatic checkpoints off. After each commit, `pages` holds the length of the log.
  void track_log_length(int& pages);

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
  };
  std::unique_ptr<sqlite3, Close> connection_;
};

}  // namespace dsec::meta
