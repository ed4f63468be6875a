#pragma once

#include <optional>
#include <string>
#include <vector>

#include "layers/cache/cache.h"

// The cache on disk. docs/loading.md has the format.
namespace dsec::layers {

// Where one copy of a layer lies. Its name is random, so that removing a copy never races with
// making the next.
struct Folder {
  std::string path;

  static Folder fresh(const std::string& cache_dir);

  std::string name() const { return path.substr(path.rfind('/') + 1); }
  std::string metadata() const { return path + "/metadata"; }
  std::string data() const { return path + "/data"; }
  // There for as long as the data may have gaps, so a folder with it is never mounted directly.
  std::string manifest(std::string_view digest) const;

  uint64_t bytes_on_disk() const;
  Result<> sync() const;
  // Vouches, to the next start, for a whole copy that has been synced.
  Result<> seal(const std::string& digest) const;
  void remove() const;
};

struct FoundCopy {
  std::string digest;
  Folder folder;
  bool whole = false;
  double used_at = 0;
};

// Gives the sealed copies and the partial ones. Removes all other copies, but no drafts.
Result<std::vector<FoundCopy>> find_copies(const std::string& cache_dir);

// A folder with two empty files, removed unless it has been renamed.
class FolderDraft final : public Cache::Draft {
 public:
  // An import's draft outlasts a restart of the layer server; the cache's own does not.
  enum class Owner : uint8_t { import, cache };

  static Result<std::unique_ptr<FolderDraft>> make(const std::string& cache_dir, Owner owner);
  explicit FolderDraft(Folder folder) : folder_(std::move(folder)) {}
  FolderDraft(const FolderDraft&) = delete;
  FolderDraft& operator=(const FolderDraft&) = delete;
  ~FolderDraft() override { folder_.remove(); }

  int metadata() const override { return metadata_.get(); }
  int data() const override { return data_.get(); }
  const Folder& folder() const { return folder_; }

 private:
  Folder folder_;
  Fd metadata_;
  Fd data_;
};

// Makes the directory if need be, and removes what the imports of an earlier server left in it.
Result<> prepare_cache_dir(const std::string& cache_dir);

Result<Fd> make_scratch_file(const std::string& cache_dir);

}  // namespace dsec::layers
