#include "layers/store/s3/store.h"

#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "layers/store/naming.h"
#include "layers/store/s3/draft.h"
#include "layers/store/s3/multipart.h"

namespace dsec::layers::s3 {
namespace {

class RemoteObject final : public ObjectStore::Object {
 public:
  RemoteObject(std::shared_ptr<Bucket> bucket, std::string key)
      : bucket_(std::move(bucket)), key_(std::move(key)) {}

  Result<std::string> read(uint64_t offset, size_t count) const override {
    return bucket_->get_range(key_, offset, count);
  }

 private:
  std::shared_ptr<Bucket> bucket_;
  std::string key_;
};

class S3Store final : public ObjectStore {
 public:
  S3Store(std::shared_ptr<Bucket> bucket, StoreOptions options)
      : bucket_(std::move(bucket)), options_(std::move(options)) {}

  // Succeeds once, before this process has any draft.
  Result<> prepare() {
    const std::scoped_lock lock(preparing_);
    if (prepared_ || options_.writer.empty()) return {};
    DSEC_TRY(bucket_->probe());
    // Keys that may not abort an upload can still do the rest.
    if (const auto removed = remove_drafts_of(options_.writer); !removed) {
      log_warning("unfinished uploads may be left in the store: " + removed.error().message);
    }
    prepared_ = true;
    return {};
  }

  Result<std::unique_ptr<Draft>> draft() override {
    DSEC_TRY(prepare());
    return std::make_unique<SpooledDraft>(bucket_, options_);
  }

  Result<std::unique_ptr<Object>> open(const std::string& key) override {
    DSEC_TRY(check_key(key));
    return std::make_unique<RemoteObject>(bucket_, key);
  }

  Result<std::optional<std::string>> get(const std::string& key) override {
    DSEC_TRY(check_key(key));
    return bucket_->get(key);
  }

  Result<> put(const std::string& key, std::string_view bytes, IfPresent if_present) override {
    DSEC_TRY(check_key(key));
    DSEC_TRY(bucket_->create({.method = "PUT", .key = key, .body = bytes}, if_present));
    return {};
  }

  Result<std::optional<uint64_t>> size_of(const std::string& key) override {
    DSEC_TRY(check_key(key));
    return bucket_->size_of(key);
  }

  Result<std::vector<Listed>> list(const std::string& folder) override {
    DSEC_TRY(check_folder(folder));
    return bucket_->list(folder);
  }

  Result<> remove(const std::string& key) override {
    DSEC_TRY(check_key(key));
    return bucket_->remove(key);
  }

  Result<> remove_drafts_of(const std::string& writer) override {
    return abort_uploads_of(*bucket_, writer);
  }

  // Reads and lists show every finished write.
  double settle_seconds() const override { return 0; }

 private:
  std::shared_ptr<Bucket> bucket_;
  StoreOptions options_;
  std::mutex preparing_;
  bool prepared_ = false;
};

// An unreadable file is an error, or requests meant for its endpoint would go to AWS.
Result<Settings> read_profile(const Settings& environment) {
  const auto text = read_file(AT_FDCWD, config_path(environment));
  if (failed_with(text, ENOENT)) return Settings();
  DSEC_TRY(text);
  return parse_profile(*text, profile_name(environment));
}

}  // namespace

Result<std::unique_ptr<ObjectStore>> open_store(const StoreOptions& options) {
  const Settings environment = read_environment();
  DSEC_ASSIGN(const Settings profile, read_profile(environment));
  DSEC_ASSIGN(Location location, parse_location(options.location, environment, profile));
  auto bucket = std::make_shared<Bucket>(std::move(location), environment);
  DSEC_TRY(bucket->check_credentials());
  auto store = std::make_unique<S3Store>(std::move(bucket), options);
  if (const auto prepared = store->prepare(); !prepared) {
    if (!prepared.error().retryable) return Failure(prepared.error());
    log_warning("the store is down, but may come back: " + prepared.error().message);
  }
  return store;
}

}  // namespace dsec::layers::s3
