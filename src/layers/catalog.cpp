#include "layers/catalog.h"

#include <filesystem>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "layers/image_name.h"
#include "layers/image_table.h"
#include "layers/import_image.h"
#include "layers/job_pool.h"
#include "layers/repository.h"

namespace dsec::layers {
namespace {

constexpr size_t concurrent_imports = 4;
constexpr size_t concurrent_fetches = 4;
constexpr double progress_interval_seconds = 0.2;

// Carries progress from an import's thread to its caller's loop: the latest word on each layer.
class ProgressBox {
 public:
  void put(const ImportProgress& progress) {
    const std::lock_guard lock(mutex_);
    if (!unread_.empty() && unread_.back().layer == progress.layer) unread_.pop_back();
    unread_.push_back(progress);
  }

  std::vector<ImportProgress> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(unread_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<ImportProgress> unread_;
};

// The name under which this node writes drafts, the same after every restart.
Result<std::string> writer_name(meta::Store& metadata) {
  constexpr std::string_view key = "layers/writer";
  DSEC_ASSIGN(const std::optional<std::string> stored, metadata.get(key));
  if (stored) return *stored;
  std::string name = random_hex(16);
  DSEC_TRY(metadata.put(key, name));
  return name;
}

std::shared_ptr<const PinnedImage> as_pin(const std::shared_ptr<const Image>& image) {
  return {image, &image->pinned};
}

class LocalCatalog final : public Catalog {
 public:
  LocalCatalog(std::unique_ptr<ObjectStore> objects, std::string cache_dir, meta::Store& metadata)
      : cache_(std::move(cache_dir)),
        repository_(std::move(objects), cache_, stop_.get_token()),
        table_(metadata) {}
  LocalCatalog(const LocalCatalog&) = delete;
  LocalCatalog& operator=(const LocalCatalog&) = delete;
  ~LocalCatalog() override { LocalCatalog::shut_down(); }

  Result<> load() {
    // Copies that no image claims are removed when this list goes.
    DSEC_ASSIGN(const std::vector<LocalCopy> whole, cache_.recover());
    Result<> loaded = table_.load(cache_);
    if (!loaded) cache_.close();
    return loaded;
  }

  Task<Result<ImageInfo>> import(const Caller& caller, const ImportRequest& request,
                                 const OnProgress& on_progress) override {
    DSEC_CO_ASSIGN(const std::string name, full_image_name(request.name));
    const auto progress = std::make_shared<ProgressBox>();
    const auto job = importers_.start<ImageInfo>(
        [this, project = caller.project, source = request.source, name, progress] {
          return import_as(project, name, source, *progress);
        });
    for (bool done = false; !done;) {
      done = co_await job->done.wait(after_seconds(progress_interval_seconds));
      const std::vector<ImportProgress> steps = progress->take();
      if (!on_progress) continue;
      for (const ImportProgress& step : steps) co_await on_progress(step);
    }
    if (job->result) co_return job->result;
    co_await removals();
    co_return with_context(job->result.error(), "cannot import " + quote(request.source));
  }

  Task<Result<std::vector<ImageInfo>>> list(const Caller& caller) override {
    co_return table_.list(caller.project);
  }

  Task<Result<ImageInfo>> inspect(const Caller& caller, const std::string& name) override {
    DSEC_CO_ASSIGN(const auto image, table_.find(caller.project, name));
    co_return image->record.info;
  }

  Task<Result<>> remove(const Caller& caller, const std::string& name) override {
    const Result<> erased = table_.erase(caller.project, name);
    if (erased) co_await removals();
    co_return erased;
  }

  Pin pin_again(const std::string&, const std::string&, Role) override { return nullptr; }
  void finish_adoption() override {}
  Result<> check_name(const std::string&) const override { return {}; }
  Task<Result<ImageInfo>> pack(const Caller&, const PackJob&) override {
    co_return invalid_request("this call is not supported");
  }
  ReadTrouble trouble(std::span<const LocalCopy>, double, double) override { return {}; }
  bool is_lost(std::span<const LocalCopy>, double) override { return false; }

  Task<Result<Pin>> pin(const Caller& caller, const std::string& name, Role, Deadline) override {
    DSEC_CO_ASSIGN(const auto image, table_.find(caller.project, name));
    if (image->is_local()) co_return as_pin(image);
    const auto job = fetchers_.start<std::shared_ptr<const PinnedImage>>(
        [this, image] { return fetch(image->record); });
    co_await job->done.wait();
    co_return std::move(job->result);
  }

  void shut_down() override {
    stop_.request_stop();
    importers_.close();
    fetchers_.close();
    cache_.close();
  }

 private:
  Result<ImageInfo> import_as(const std::string& project, const std::string& name,
                              const std::string& source, ProgressBox& progress) {
    auto report = [&](const ImportProgress& step) { progress.put(step); };
    DSEC_ASSIGN(ImportedImage image,
                import_image(source, repository_, cache_, stop_.get_token(), report));
    ImageRecord record = {.project = project, .info = std::move(image.info)};
    record.info.name = name;
    for (const LocalCopy& copy : image.stack) record.stack.push_back(copy->digest);
    DSEC_TRY(table_.put(std::make_shared<const Image>(record, std::move(image.stack))));
    log_info(concat("imported ", quote(source), " as ", quote(name)));
    return record.info;
  }

  Result<std::shared_ptr<const PinnedImage>> fetch(const ImageRecord& record) {
    std::vector<LocalCopy> copies;
    for (const std::string& digest : record.stack) {
      Result<LocalCopy> copy = repository_.fetch(digest);
      if (!copy) {
        if (is_damage(copy.error())) copy.error().message += "; import the image again to mend it";
        return with_context(std::move(copy.error()),
                            concat("layer ", digest, " of image ", quote(record.info.name)));
      }
      copies.push_back(std::move(*copy));
    }
    const auto image = std::make_shared<const Image>(record, std::move(copies));
    table_.update(image);
    return as_pin(image);
  }

  // Ends when the local copies that have been released are gone from the disk.
  Task<> removals() {
    const Event done;
    cache_.after_removals([done] { done.set(); });
    co_await done.wait();
  }

  std::stop_source stop_;
  LayerCache cache_;
  Repository repository_;
  ImageTable table_;
  JobPool importers_{concurrent_imports};
  JobPool fetchers_{concurrent_fetches};  // apart, so that no create waits behind an import
};

}  // namespace

Result<std::unique_ptr<Catalog>> Catalog::open(const Options& options, meta::Store& metadata) {
  DSEC_ASSIGN(const std::string writer, writer_name(metadata));
  auto objects = open_store({.location = options.store_dir, .writer = writer});
  if (!objects) return with_context(std::move(objects.error()), "cannot open the store");
  auto catalog = std::make_unique<LocalCatalog>(
      std::move(*objects), std::filesystem::absolute(options.cache_dir), metadata);
  DSEC_TRY(catalog->load());
  return catalog;
}

}  // namespace dsec::layers
