#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "layers/local_layer.h"

namespace dsec::layers {

class JobPool;

// The uncompressed layers that this node mounts. Each lies in a folder with a random name, so that
// removing one copy never races with making the next. A folder gets its seal, which names the
// layer, once its files have reached the disk; after a restart only sealed folders are believed.
// Safe from any thread.
class LayerCache {
 public:
  // A folder with two empty files, removed again unless it is passed to keep().
  class Draft {
   public:
    explicit Draft(std::string folder) : folder_(std::move(folder)) {}
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft();

    int metadata() const { return metadata_.get(); }
    int data() const { return data_.get(); }

   private:
    friend class LayerCache;
    std::string folder_;
    Fd metadata_;
    Fd data_;
  };

  explicit LayerCache(std::string dir);

  // Call first. Gives the copies that are known to be whole, and removes all else.
  Result<std::vector<LocalCopy>> recover();

  // Null if there is none.
  LocalCopy find(const std::string& digest);

  Result<std::unique_ptr<Draft>> draft();
  // Makes the draft the copy of this layer, unless there already is one.
  Result<LocalCopy> keep(Draft& draft, const std::string& digest);

  // An empty file with no name.
  Result<Fd> scratch_file();

  // Calls `done`, on any thread, once the copies released so far have been removed.
  void after_removals(const std::function<void()>& done);

  // Seals what is still unsealed. Copies that are released afterwards stay for the next start.
  void close();

 private:
  LocalCopy track(const std::string& folder, const std::string& digest, bool has_data);

  std::string dir_;
  // One thread, so sealing and removing a folder never overlap. Shared with every LocalCopy.
  std::shared_ptr<JobPool> housekeeper_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const LocalLayer>> copies_;
};

}  // namespace dsec::layers
