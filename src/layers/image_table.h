#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "layers/catalog.h"
#include "layers/store/layer_cache.h"

namespace dsec::layers {

// What is stored about a named image.
struct ImageRecord {
  int64_t format = 1;
  std::string project;
  ImageInfo info;
  std::vector<std::string> stack;  // digests of the layers to mount, lowest first

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("project", self.project);
    visit("info", self.info);
    visit("stack", self.stack);
  }
};

// A named image and the local copies that it keeps alive.
struct Image {
  Image(ImageRecord stored, std::vector<LocalCopy> local_copies);

  bool is_local() const { return copies.size() == record.stack.size(); }

  ImageRecord record;
  std::vector<LocalCopy> copies;  // of those in record.stack that are on this node, in order
  PinnedImage pinned;             // usable if is_local()
};

// Each project's image names, in memory, and written through to the metadata store.
// Safe from any thread.
class ImageTable {
 public:
  explicit ImageTable(meta::Store& metadata) : metadata_(&metadata) {}

  // Reads the stored names, and gives each the copies that `cache` has of its layers.
  Result<> load(LayerCache& cache);

  // Takes the name from any image that had it.
  Result<> put(const std::shared_ptr<const Image>& image);

  // Swaps in the same image with more copies, unless its name has moved or gone meanwhile.
  void update(const std::shared_ptr<const Image>& image);

  // `reference` is a name or an image's digest.
  Result<std::shared_ptr<const Image>> find(const std::string& project,
                                            const std::string& reference) const;
  // A digest stands for all the names that have it.
  Result<> erase(const std::string& project, const std::string& reference);

  // In name order.
  std::vector<ImageInfo> list(const std::string& project) const;

 private:
  struct Project {
    std::map<std::string, std::shared_ptr<const Image>> images;
    std::map<std::string, std::set<std::string>> names_by_digest;
  };

  // These need the lock.
  Result<std::vector<std::string>> resolve(const std::string& project,
                                           const std::string& reference) const;
  void remember(const std::shared_ptr<const Image>& image);
  static void forget(Project& project, const std::string& name);

  meta::Store* metadata_;
  mutable std::mutex mutex_;
  std::map<std::string, Project> projects_;
};

}  // namespace dsec::layers
