#pragma once

#include <mutex>
#include <set>
#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::jail {

// The host's loop devices. Free ones are reused, since removing one takes tens of milliseconds.
class LoopDevices {
 public:
  // `record_path` lists the devices that DSec added, for `remove_added`.
  explicit LoopDevices(std::string record_path) : record_path_(std::move(record_path)) {}

  // A device backed by `file`, read-only if that is. It comes free when its last user closes it.
  Result<Fd> attach(const Fd& file);

  // Leaves those that someone else has taken since.
  static Result<> remove_added(const std::string& record_path);

 private:
  Result<int> find_free(const Fd& control);

  std::string record_path_;
  std::mutex mutex_;
  std::set<std::string> known_;  // the host's block devices, and those recorded
  bool listed_ = false;
};

}  // namespace dsec::jail
