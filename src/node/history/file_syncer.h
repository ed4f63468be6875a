#pragma once

#include <mutex>
#include <set>
#include <string>
#include <thread>

namespace dsec::node {

// Brings the files of one directory to the disk within a second of their being written.
class FileSyncer {
 public:
  explicit FileSyncer(std::string dir);

  void note_written(const std::string& path);

 private:
  void keep_syncing(const std::stop_token& stop);
  void sync(const std::set<std::string>& paths) const;

  std::string dir_;
  std::mutex mutex_;
  std::set<std::string> written_;
  std::jthread thread_;
};

}  // namespace dsec::node
