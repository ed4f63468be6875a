#pragma once

#include <functional>

#include "layers/import/repository.h"
#include "layers/importer.h"
#include "layers/names/names.h"
#include "layers/registry/registries.h"

namespace dsec::layers {

// Makes images and gives them their names, which appear only when all else is in the store.
// Blocking, and safe from any thread.
class ImageMaker final : public Importer {
 public:
  using Report = std::function<void(const ImportProgress&)>;

  ImageMaker(Repository& repository, Names& names, Cache& cache, Registries& registries,
             int64_t merge_under)
      : repository_(&repository),
        names_(&names),
        cache_(&cache),
        registries_(&registries),
        merge_under_(merge_under) {}

  Result<std::string> name_for(const ImportRequest& request) override;
  Result<std::optional<ImageInfo>> find(const std::string& project,
                                        const std::string& name) override;
  Result<Imported> import(const std::string& project, const ImportRequest& request,
                          const std::stop_token& stop) override;
  Result<ImageSource> open(const std::string& source, const std::stop_token& stop) override;
  Result<bool> store_has(const LayerSource& layer) override { return repository_->has(layer); }

  Result<Imported> import(const std::string& project, const ImportRequest& request, Work work,
                          const Report& report);
  Result<ImageInfo> tag(const std::string& project, const TagRequest& request, Work work);
  // `images` are a sandbox's: base, workspace, toolkits.
  Result<ImageInfo> pack(const std::string& name, std::span<const RecordPtr> images,
                         bool has_workspace, const LayerContents& changes, Work work);

 private:
  Result<ImageSource> open(const std::string& source, const OnRead& on_read,
                           const std::stop_token& stop);
  // Gives the bytes that this added to the store.
  Result<int64_t> merge_small_layers(ImageRecord& record, Work& work);

  Repository* repository_;
  Names* names_;
  Cache* cache_;
  Registries* registries_;
  int64_t merge_under_;
};

}  // namespace dsec::layers
