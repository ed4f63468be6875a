#include <gmock/gmock.h>

#include <atomic>
#include <set>

#include "base/text.h"
#include "http/scratch_dir.h"
#include "layers/abandoned.h"
#include "layers/batches/batch_table.h"
#include "memory_cap.h"

namespace dsec::layers {
namespace {

using testing::ElementsAre;

// Each image has one layer of its own over one that all share. "slow" ones wait for `release`.
// Any other fails as often as `script` says.
class FakeImporter final : public Importer {
 public:
  Result<std::string> name_for(const ImportRequest& request) override { return request.source; }
  Result<std::optional<ImageInfo>> find(const std::string& /*project*/,
                                        const std::string& name) override {
    const std::lock_guard lock(mutex_);
    return imported_.contains(name) ? std::optional(ImageInfo()) : std::nullopt;
  }
  Result<bool> store_has(const LayerSource& /*layer*/) override { return false; }

  Result<Imported> import(const std::string& /*project*/, const ImportRequest& request,
                          const std::stop_token& stop) override {
    DSEC_TRY(open(request.source, stop));
    const std::lock_guard lock(mutex_);
    imported_.insert(request.source);
    return Imported{};
  }

  Result<ImageSource> open(const std::string& source, const std::stop_token& stop) override {
    std::unique_lock lock(mutex_);
    asked_.push_back(source);
    changed_.notify_all();
    if (source == "throws") throw std::runtime_error("thrown");
    if (source.starts_with("slow") && !changed_.wait(lock, stop, [&] { return released_; })) {
      return abandoned();
    }
    if (script) DSEC_TRY(script(source));
    auto layer = [](const std::string& id) {
      return LayerSource{.tar = {.size = 100}, .diff_id = id, .download = [] { return nullptr; }};
    };
    return ImageSource{.layers = {layer("shared"), layer(source)}};
  }

  void release() {
    const std::lock_guard lock(mutex_);
    released_ = true;
    changed_.notify_all();
  }

  std::vector<std::string> wait_until_asked(size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return asked_.size() >= count; });
    return asked_;
  }

  std::function<Result<>(const std::string& source)> script;

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::string> asked_;
  std::set<std::string> imported_;
  bool released_ = false;
};

class BatchesTest : public testing::Test {
 protected:
  void SetUp() override { restart(); }

  void restart(size_t threads = 1, double patience_in_all = 3600) {
    table_.reset();
    table_ = std::make_unique<BatchTable>(
        importer_, *metadata_, threads, 0,
        Patience{.shortest = 0.001, .longest = 0.001, .in_all = patience_in_all});
    ASSERT_TRUE(table_->resume());
  }

  std::string start(const std::vector<std::string>& sources, bool dry_run = false) {
    ImportBatchRequest request = {.dry_run = dry_run};
    for (const std::string& source : sources) request.images.push_back({.source = source});
    return table_->start("project", request).value().id;
  }

  ImportBatch finished(const std::string& id) {
    const std::shared_ptr<Batch> batch = table_->find("project", id).value();
    while (batch->head().finished_at == 0) std::this_thread::yield();
    return batch->view(0, 100);
  }

  const test::ScratchDir folder_;
  const std::unique_ptr<meta::Store> metadata_ = meta::open_sqlite(folder_.path + "/db").value();
  FakeImporter importer_;
  std::unique_ptr<BatchTable> table_;
};

TEST_F(BatchesTest, BatchesTakeTurns) {
  start({"slow", "a2", "a3", "a4"});
  importer_.wait_until_asked(1);
  start({"b1", "b2"});
  importer_.release();
  EXPECT_THAT(importer_.wait_until_asked(6), ElementsAre("slow", "b1", "a2", "b2", "a3", "a4"));
}

TEST_F(BatchesTest, CancellingNeedsNoFreeThread) {
  const std::string busy = start({"slow"});
  importer_.wait_until_asked(1);
  const std::string queued = start({"a", "b", "a"});
  ASSERT_TRUE(table_->cancel("project", queued));
  EXPECT_EQ(finished(queued).failed, 3);
  ASSERT_TRUE(table_->cancel("project", busy));
  EXPECT_EQ(finished(busy).reports.at(0).error.value().message, "the batch was cancelled");
  restart();
  EXPECT_TRUE(finished(queued).cancelled);
  EXPECT_THAT(importer_.wait_until_asked(1), ElementsAre("slow"));
}

TEST_F(BatchesTest, AnEstimateCountsALayerOnceAcrossARestart) {
  const std::string id = start({"a", "slow", "throws", "b"}, true);
  importer_.wait_until_asked(2);
  restart();
  importer_.release();
  const ImportBatch batch = finished(id);
  EXPECT_EQ(batch.download_size, 400);
  EXPECT_EQ(batch.failed, 1);
  EXPECT_THAT(importer_.wait_until_asked(5), ElementsAre("a", "slow", "slow", "throws", "b"));
}

TEST_F(BatchesTest, ABatchBelongsToItsProject) {
  const std::string id = start({"slow"});
  EXPECT_EQ(table_->find("other", id).error().code, ErrorCode::not_found);
  EXPECT_EQ(table_->cancel("other", id).error().code, ErrorCode::not_found);
  EXPECT_TRUE(table_->list("other").empty());
}

TEST_F(BatchesTest, OldBatchesAreForgotten) {
  const std::string oldest = start({"a"});
  finished(oldest);
  for (int count = 0; count < 110; ++count) start({});
  restart();
  EXPECT_EQ(table_->list("project").size(), 100);
  EXPECT_FALSE(table_->find("project", oldest));
  EXPECT_EQ(metadata_->scan("").value().size(), 100);
}

TEST_F(BatchesTest, Limits) {
  const test::MemoryCap cap(64);
  const ImportBatchRequest too_long = {.images = std::vector<ImportRequest>(100'001)};
  EXPECT_EQ(table_->start("project", too_long).error().code, ErrorCode::invalid_request);
  for (int count = 0; count < 100; ++count) start({"slow"});
  EXPECT_EQ(table_->start("project", {}).error().code, ErrorCode::quota_exceeded);
  EXPECT_TRUE(table_->start("other", {}));
}

TEST_F(BatchesTest, AKeyGivesTheSameBatchAcrossARestart) {
  const std::string id = table_->start("project", {.key = "k"}).value().id;
  restart();
  EXPECT_EQ(table_->start("project", {.key = "k"}).value().id, id);
  EXPECT_NE(table_->start("other", {.key = "k"}).value().id, id);
  EXPECT_NE(table_->start("project", {.key = "l"}).value().id, id);
  EXPECT_FALSE(table_->start("project", {.key = ""}));
}

TEST_F(BatchesTest, AnImageThatAnotherBatchIsImportingIsSkipped) {
  restart(2);
  start({"slow"});
  importer_.wait_until_asked(1);
  const std::string again = start({"slow", "b"});
  importer_.wait_until_asked(2);
  importer_.release();
  EXPECT_THAT(finished(again).reports,
              testing::Contains(testing::Field(&ImportReport::status, ImportStatus::skipped)));
  EXPECT_THAT(importer_.wait_until_asked(2), ElementsAre("slow", "b"));
}

TEST_F(BatchesTest, APasswordIsNotSaved) {
  start({"slow", "https://me:hunter2@r.example/a"});
  const std::vector<meta::Entry> saved = metadata_->scan("").value();
  for (const auto& [key, value] : saved) EXPECT_FALSE(value.contains("hunter2")) << key;
}

TEST_F(BatchesTest, LimitsUseUpNoTries) {
  int asked = 0;
  importer_.script = [&](const std::string& /*source*/) -> Result<> {
    if (++asked <= 50) return overloaded("limited");
    return Failure(Error{.message = "cut", .retryable = true});
  };
  const ImportBatch batch = finished(start({"a"}));
  EXPECT_EQ(batch.reports.at(0).error.value().message, "cut");
  EXPECT_EQ(asked, 52);
}

TEST_F(BatchesTest, ALimitedBatchSaysWhatItWaitsForAndFinishes) {
  std::atomic<bool> limited = true;
  importer_.script = [&](const std::string& source) {
    return limited && source != "free" ? overloaded("limited") : Result<>();
  };
  const std::string id = start({"a", "b", "a", "free"});
  importer_.wait_until_asked(10);
  const ImportBatch waiting = table_->list("project").at(0);
  EXPECT_EQ(waiting.finished, 1);
  EXPECT_EQ(waiting.waiting, 3);
  EXPECT_EQ(waiting.waiting_for, "limited");
  limited = false;
  const ImportBatch batch = finished(id);
  EXPECT_EQ(batch.failed + batch.waiting, 0);
  EXPECT_FALSE(batch.waiting_for);
}

TEST_F(BatchesTest, AHostThatGivesNothingIsGivenUpAlone) {
  restart(1, 0);
  importer_.script = [](const std::string& source) {
    return source.contains("shut.test") ? overloaded("limited") : Result<>();
  };
  const ImportBatch batch = finished(start({"docker://shut.test/a", "docker://shut.test/b",
                                            "docker://shut.test/c", "docker://open.test/a"}));
  EXPECT_EQ(batch.failed, 3);
  EXPECT_EQ(importer_.wait_until_asked(3).size(), 3);
}

// Follows the limits' advice until `end`. False if they give up first.
bool is_refused_until(RateLimits& limits, Deadline& now, Deadline end) {
  while (now < end) {
    const std::optional<Deadline> again = limits.note_refusal("hub", overloaded("").error(), now);
    if (!again) return false;
    EXPECT_TRUE(limits.held_until("hub", now));
    EXPECT_LT(*again - now, std::chrono::seconds(30)) << "it could miss the pause's end";
    now = *again;
  }
  return true;
}

TEST(RateLimits, AnyNumberOfLongPausesIsWaitedOutWhileThereIsProgress) {
  RateLimits limits({});
  Deadline now;
  for (const int hours : {6, 6, 24, 6, 6}) {
    ASSERT_TRUE(is_refused_until(limits, now, now + std::chrono::hours(hours)));
    limits.note_progress("hub");
  }
  EXPECT_TRUE(limits.check_hope("hub"));
  EXPECT_FALSE(is_refused_until(limits, now, now + std::chrono::hours(26)));
  EXPECT_FALSE(limits.check_hope("hub"));
}

}  // namespace
}  // namespace dsec::layers
