#include "events/journal.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "memory_cap.h"

namespace dsec::events {
namespace {

using testing::ElementsAre;

class JournalTest : public testing::Test {
 public:
  JournalTest() { std::filesystem::create_directory(dir_); }
  ~JournalTest() override { std::filesystem::remove_all(dir_); }

 protected:
  std::string file() const { return dir_ + "/events/cell"; }
  Journal journal() const { return Journal(dir_); }
  EventLog log() const { return journal().read("cell").value(); }

  std::vector<std::string> subjects(int64_t after = 0) const {
    std::vector<std::string> found;
    const EventLog read = journal().read("cell", after).value();
    for (const SandboxEvent& event : read.items) found.push_back(event.subject);
    return found;
  }

 private:
  std::string dir_ = testing::TempDir() + "journal-" + random_hex(8);
};

TEST_F(JournalTest, AFloodOfOneEventHidesNoOther) {
  const test::MemoryCap cap(8);
  for (int count = 0; count < 1000; ++count) ASSERT_TRUE(journal().record("cell", {"a", "noise"}));
  ASSERT_TRUE(journal().record("cell", {"a", "nois"}));
  EXPECT_THAT(subjects(), ElementsAre("noise", "noise", "noise", "nois"));
  EXPECT_THAT(subjects(3), ElementsAre("nois"));
  EXPECT_EQ(log().counts.at("a"), 1001);
  EXPECT_EQ(log().not_stored, 997);
}

TEST_F(JournalTest, WritersAtOnceAreAllCountedAndTheFileIsBounded) {
  {
    std::vector<std::jthread> writers;
    for (int writer = 0; writer < 4; ++writer) {
      writers.emplace_back([this, writer] {
        for (int index = 0; index < 200; ++index) {
          const std::string subject = concat(writer, "-", index, std::string(2000, 'x'));
          EXPECT_TRUE(journal().record("cell", {"a", subject, "", 2}));
        }
      });
    }
  }
  ASSERT_TRUE(journal().record("cell", {"b", "another kind"}));
  const EventLog read = log();
  EXPECT_EQ(read.counts.at("a"), 1600);
  ASSERT_EQ(read.items.size(), most_stored_of_a_kind + 1);
  for (int64_t index = 0; index < std::ssize(read.items); ++index)
    EXPECT_EQ(read.items[index].number, index + 1);
  EXPECT_LT(std::filesystem::file_size(file()), 256 * KiB);
}

TEST_F(JournalTest, ASubjectStaysText) {
  const std::string forged = "\"}\n{\"number\":2,\"kind\":\"b\",\"subject\":\"x\"";
  ASSERT_TRUE(journal().record("cell", {"a", forged}));
  ASSERT_TRUE(journal().record("cell", {"a", "\xff"}));
  EXPECT_THAT(subjects(), ElementsAre(forged, "\uFFFD"));
}

TEST_F(JournalTest, ATotalIsRecordedWhenItGrows) {
  for (const int64_t total : {0, 2, 2, 0, 5})
    ASSERT_TRUE(journal().record_total("cell", {"a", "limit", "", total}));
  EXPECT_EQ(log().items.size(), 2);
  EXPECT_EQ(log().counts.at("a"), 5);
}

TEST_F(JournalTest, AKilledWritersHalfLineIsNeverRead) {
  ASSERT_TRUE(journal().record("cell", {"a", "first"}));
  std::ofstream(file(), std::ios::app) << R"({"number":2,"time":)" << std::string(300, '1');
  EXPECT_THAT(subjects(), ElementsAre("first"));
  ASSERT_TRUE(journal().record("cell", {"a", "second"}));
  EXPECT_THAT(subjects(), ElementsAre("first", "second"));
}

TEST_F(JournalTest, PruningSparesTheLiveAndTheRecent) {
  ASSERT_TRUE(journal().record("cell", {"a", "kept"}));
  ASSERT_TRUE(journal().prune({}, unix_seconds() - 60));
  ASSERT_TRUE(journal().prune({"cell"}, unix_seconds() + 60));
  EXPECT_THAT(subjects(), ElementsAre("kept"));
  ASSERT_TRUE(journal().prune({}, unix_seconds() + 60));
  EXPECT_FALSE(std::filesystem::exists(file()));
}

}  // namespace
}  // namespace dsec::events
