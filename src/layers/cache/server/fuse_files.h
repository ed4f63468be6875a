#pragma once

#include "layers/cache/server/lazy_data.h"

struct fuse_session;

namespace dsec::layers {

// A FUSE file system, attached nowhere, with the data of each partial copy under the name of its
// folder. EROFS opens those as extra devices. This process must never open one itself: it could
// not exit while it waited for its own reply. Safe from any thread.
class FuseFiles {
 public:
  FuseFiles(Fetcher& fetcher, Profiles& profiles, const Inventory& inventory, TroubleLog& log)
      : fetcher_(fetcher), profiles_(profiles), inventory_(inventory), log_(log) {}

  // Whether this host lets us.
  static Result<> probe();

  Result<> mount();
  // Serves until the connection to the kernel is cut.
  void run();
  int root() const { return root_.get(); }

  // Gives it a file for as long as it exists.
  void offer(const Fetcher::Layer& layer);
  bool is_open(const PartialCopy& layer);
  bool is_idle();
  // Call before a whole copy is given out, so that our death is not taken for a loss of it.
  void note_sealed_copies();

 private:
  struct Handle {
    std::shared_ptr<LazyData> data;
    bool is_superseded = false;
  };
  struct Operations;

  void watch();

  Fetcher& fetcher_;
  Profiles& profiles_;
  const Inventory& inventory_;
  TroubleLog& log_;
  fuse_session* session_ = nullptr;  // lasts as long as the process
  Fd root_;
  std::mutex mutex_;
  std::map<std::string, uint64_t, std::less<>> inodes_;
  std::map<uint64_t, std::weak_ptr<PartialCopy>> layers_;  // by inode
  std::map<uint64_t, Handle> handles_;                     // by their numbers in the log
  Ticker ticker_{0.25, [this] { watch(); }};
};

}  // namespace dsec::layers
