#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "model/trajectory.h"
#include "node/history/file_syncer.h"
#include "node/history/record_file.h"

namespace dsec::node {

// What all of a node's logs share.
struct LogShelf {
  LogShelf(const std::string& path, uint64_t limit) : dir(path), limit_bytes(limit), syncer(path) {}

  std::string dir;
  uint64_t limit_bytes;  // of one log, past which it keeps no content and little output
  FileSyncer syncer;
  std::atomic<uint64_t> bytes_written = 0;
};

// With this a log needs no other record of its sandbox.
struct LogHeading {
  int64_t format = 1;
  std::string project;
  SandboxInfo sandbox;

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("project", self.project);
    visit("sandbox", self.sandbox);
  }
};

// What finds a step again: a command's key, or the process of a wait. Empty for any other.
std::string key_of(const StepRequest& request);

// One sandbox's steps, in a file that is made with the first. Safe from any thread. Calls block,
// and hold no descriptor between them.
class StepLog {
 public:
  static Result<std::optional<LogHeading>> read_heading(const LogShelf& shelf,
                                                        const std::string& id);

  // `is_new` says that it has no file yet, which spares looking.
  StepLog(LogShelf& shelf, LogHeading heading, bool is_new);

  const LogHeading& heading() const { return heading_; }

  // These two do not block. Until it is loaded, any call may read the whole file.
  bool is_loaded() const { return is_loaded_; }
  bool may_have(const std::string& key) const;

  // Makes the file, and starts its time of retention again.
  Result<> touch();

  // Gives the step's number.
  Result<int64_t> begin(const StepRequest& request);
  // False if a limit keeps it out.
  Result<bool> add_content(int64_t step, std::string_view bytes);
  // Replaces any earlier outcome.
  Result<> finish(int64_t step, const StepOutcome& outcome);

  // These three leave out the content.
  Result<std::optional<Step>> find(const std::string& key);  // the last that has it
  Result<Step> read_step(int64_t number);
  Result<std::vector<Step>> left_unfinished();  // by earlier servers

  // Fills in the items, and `more`.
  Result<TrajectoryPage> read_page(TrajectoryRequest request);

 private:
  struct Place {
    uint64_t request = 0;
    uint64_t outcome = 0;  // 0 until it has one
  };

  // With `mutex_` held.
  Result<> load();
  Result<uint64_t> append(record_file::Header header, std::string_view payload);
  void note(const record_file::Header& header, uint64_t offset);

  Result<std::optional<Place>> place_of(int64_t number);
  Result<Step> read(int64_t number, Place place, bool with_content) const;

  LogShelf& shelf_;
  LogHeading heading_;
  std::string path_;
  std::atomic<bool> is_loaded_;

  std::mutex mutex_;
  uint64_t end_ = 0;
  std::vector<Place> places_;
  size_t inherited_ = 0;

  mutable std::mutex keys_mutex_;  // never held during a system call
  std::unordered_multimap<uint64_t, uint32_t> steps_by_key_;
};

}  // namespace dsec::node
