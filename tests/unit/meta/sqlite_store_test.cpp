#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/file.h"
#include "base/random.h"
#include "base/units.h"
#include "meta/database.h"
#include "meta/store.h"

namespace dsec::meta {
namespace {

using testing::HasSubstr;

class SqliteStoreTest : public testing::Test {
 public:
  SqliteStoreTest() { std::filesystem::create_directory(dir_); }
  ~SqliteStoreTest() override { std::filesystem::remove_all(dir_); }

 protected:
  const std::string dir_ = testing::TempDir() + "dsec-meta-" + random_hex(12);
  const std::string path_ = dir_ + "/meta.db";
};

TEST_F(SqliteStoreTest, AWriteSurvivesKill) {
  auto write_and_die = [&] {
    const auto store = open_sqlite(path_).value();
    if (store->put("k", "kept")) kill(getpid(), SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(open_sqlite(path_).value()->get("k").value(), "kept");
}

TEST_F(SqliteStoreTest, EditsThatFailLeaveNoTransactionOpen) {
  const auto store = open_sqlite(path_).value();
  Database other = Database::open(path_).value();
  ASSERT_TRUE(
      other.execute("CREATE TRIGGER fussy BEFORE INSERT ON entries WHEN length(new.key) = 3 "
                    "BEGIN SELECT raise(ABORT, 'refused'); END"));
  const std::vector<Edit> edits = {{"a", "1"}, {"bad", "2"}};
  const Result<> applied = store->apply(edits);
  ASSERT_FALSE(applied);
  EXPECT_THAT(applied.error().message, HasSubstr("refused"));
  ASSERT_TRUE(store->put("b", "3"));
  EXPECT_EQ(other.execute("SELECT group_concat(key) FROM entries").value(), "b");
}

TEST_F(SqliteStoreTest, RewindsALongLog) {
  const auto store = open_sqlite(path_).value();
  // SQLite writes the log's header anew each time that it rewinds.
  const Fd log = open_at(AT_FDCWD, path_ + "-wal", O_RDONLY).value();
  auto header = [&] {
    std::string bytes(32, '\0');
    EXPECT_EQ(pread(log.get(), bytes.data(), bytes.size(), 0), 32);
    return bytes;
  };
  const std::string first_header = header();
  ASSERT_TRUE(store->put("large", std::string(20 * MiB, 'x')));
  for (const Deadline deadline = after_seconds(120); header() == first_header;) {
    ASSERT_LT(Clock::now(), deadline);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  ASSERT_TRUE(store->put("another", std::string(20 * MiB, 'y')));
  EXPECT_LT(std::filesystem::file_size(path_ + "-wal"), 30 * MiB);
  EXPECT_EQ(store->get("large").value().value_or("").size(), 20 * MiB);
}

TEST_F(SqliteStoreTest, OnlyItsOwnerCanReadIt) {
  const auto store = open_sqlite(path_).value();
  for (const std::string& path : {path_, path_ + "-wal"}) {
    struct stat status{};
    ASSERT_EQ(stat(path.c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 0777, 0600) << path;
  }
}

TEST_F(SqliteStoreTest, RefusesANewerFormat) {
  ASSERT_TRUE(open_sqlite(path_));
  ASSERT_TRUE(Database::open(path_).value().execute("PRAGMA user_version = 2"));
  const auto store = open_sqlite(path_);
  ASSERT_FALSE(store);
  EXPECT_THAT(store.error().message, HasSubstr("a newer DSec wrote it, in format 2"));
}

TEST_F(SqliteStoreTest, RefusesAnotherKindOfFile) {
  ASSERT_TRUE(write_file(AT_FDCWD, path_, std::string(4096, 'x')));
  const auto store = open_sqlite(path_);
  ASSERT_FALSE(store);
  EXPECT_THAT(store.error().message, HasSubstr("not a database"));
}

}  // namespace
}  // namespace dsec::meta
