#include "node/history/step_log.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "base/file.h"
#include "base/random.h"

namespace dsec::node {
namespace {

class StepLogFile : public testing::Test {
 protected:
  StepLogFile() {
    std::filesystem::create_directories(shelf_.dir);
    StepLog log = reopen();
    for (const char* key : {"first", "second"}) {
      const int64_t step = log.begin({.command = CommandSpec{.key = key}}).value();
      EXPECT_TRUE(log.finish(step, {.ended_at = 1, .result = CommandResult{.exit_code = step}}));
    }
  }
  void TearDown() override { std::filesystem::remove_all(shelf_.dir); }

  StepLog reopen() { return {shelf_, {.project = "p", .sandbox = {.id = "abc"}}, false}; }
  std::string path() const { return shelf_.dir + "/abc"; }

  LogShelf shelf_{testing::TempDir() + random_hex(16), MiB};
};

TEST_F(StepLogFile, CutAnywhereItKeepsWhatWasWholeAndGoesOn) {
  const std::string whole = read_file(AT_FDCWD, path()).value();
  size_t steps_before = 0;
  for (size_t size = 0; size <= whole.size(); size += 7) {
    ASSERT_TRUE(write_file(AT_FDCWD, path(), std::string_view(whole).substr(0, size)));
    StepLog log = reopen();
    const std::vector<Step> steps = log.read_page({}).value().items;
    ASSERT_GE(steps.size(), std::exchange(steps_before, steps.size()));
    for (const Step& step : steps) ASSERT_FALSE(step.outcome.error);
    ASSERT_EQ(log.begin({}).value(), std::ssize(steps) + 1);
    ASSERT_EQ(reopen().read_page({}).value().items.size(), steps.size() + 1);
  }
  EXPECT_EQ(steps_before, 2);
}

TEST_F(StepLogFile, ADamagedStepSparesTheOthers) {
  std::fstream(path()).seekp(-1, std::ios::end).put('!');
  const std::vector<Step> steps = reopen().read_page({}).value().items;
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[0].outcome.result.value().exit_code, 1);
  EXPECT_EQ(steps[1].outcome.error.value().message, "the record of this step is damaged");
}

TEST_F(StepLogFile, KeysAndUnfinishedStepsAreFoundByTheNextServer) {
  ASSERT_EQ(reopen().begin({}).value(), 3);
  StepLog log = reopen();
  ASSERT_EQ(log.begin({}).value(), 4);
  EXPECT_EQ(log.find("key second").value().value().number, 2);
  EXPECT_FALSE(log.may_have("key third"));
  const std::vector<Step> unfinished = log.left_unfinished().value();
  ASSERT_EQ(unfinished.size(), 1);
  EXPECT_EQ(unfinished[0].number, 3);
}

}  // namespace
}  // namespace dsec::node
