#include "layers/names/names.h"

#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "json/versioned.h"
#include "layers/digest.h"
#include "layers/in_parallel.h"
#include "layers/names/image_name.h"
#include "layers/store/keys.h"
#include "layers/store/manifest.h"

namespace dsec::layers {
namespace {

using IfPresent = ObjectStore::IfPresent;

constexpr std::string_view store_folder = "names";
constexpr std::string_view copy_prefix = "layers/names/";
constexpr std::string_view local_prefix = "images/";
// A large store is scanned for at most a tenth of the time, however often images are inspected.
constexpr int rest_per_scan = 9;

struct Copy {
  ImageRecord record;
  std::string version;

  static void fields(auto& self, auto&& visit) {
    visit("record", self.record);
    visit("version", self.version);
  }
};

std::string store_key(const std::string& id) { return concat(store_folder, "/", id); }
std::string id_of(const ImageRecord& record) { return name_id(record.project, record.info.name); }

std::string local_key(const ImageRecord& record) {
  return concat(local_prefix, record.project, " ", record.info.name);
}

Result<RecordPtr> parse_record(std::string_view key, std::string_view text) {
  auto record = json::parse_versioned<ImageRecord>(text);
  if (!record && is_newer_format(record.error()))
    return with_context(std::move(record.error()), "cannot read the record " + quote(key));
  const Result<> usable = record ? check_record(*record) : Failure(record.error());
  if (usable) return std::make_shared<const ImageRecord>(std::move(*record));
  return damaged(concat("cannot read the record ", quote(key), ": ", usable.error().message));
}

void wait_out_name() {
  std::this_thread::sleep_for(std::chrono::duration<double>(name_fresh_seconds));
}

}  // namespace

Result<> Names::load() {
  DSEC_ASSIGN(const std::vector<meta::Entry> copies, metadata_->scan(copy_prefix));
  for (const meta::Entry& entry : copies) {
    auto copy = json::parse<Copy>(entry.value, json::Unknown::ignore);
    if (!copy || !check_record(copy->record)) continue;
    const auto record = std::make_shared<const ImageRecord>(std::move(copy->record));
    table_.set(id_of(*record), {.record = record, .version = copy->version});
  }
  DSEC_ASSIGN(const std::vector<meta::Entry> locals, metadata_->scan(local_prefix));
  for (const meta::Entry& entry : locals) {
    DSEC_ASSIGN(const RecordPtr record, parse_record(entry.key, entry.value));
    table_.set(id_of(*record), {.record = record, .local = true});
    ++local_count_;
  }
  return {};
}

Names::Known Names::known(const std::string& project, const std::string& reference) const {
  for (const std::string& id : ids_for(project, reference)) {
    const std::optional<NameTable::Entry> entry = table_.get(id);
    if (!entry || (is_digest(reference) && entry->record->info.digest != reference)) continue;
    return {entry->record, entry->local || seconds_since(entry->checked_at) < name_fresh_seconds};
  }
  return {};
}

Result<RecordPtr> Names::look_up(const std::string& project, const std::string& reference) {
  if (!is_digest(reference)) return refresh(name_id(project, reference), "");
  for (const std::string& id : ids_for(project, reference)) {
    DSEC_ASSIGN(RecordPtr record, refresh(id, ""));
    if (record && record->info.digest == reference) return record;
  }
  const Result<> refreshed = refresh_all();
  RecordPtr record = known(project, reference).record;
  if (!record) DSEC_TRY(refreshed);
  return record;
}

Result<> Names::put(const ImageRecord& record) {
  const std::string id = id_of(record);
  std::unique_lock lock(lock_of(id));
  const bool replaces = must_wait_out(record.info.name) &&
                        store_->size_of(store_key(id)) != std::optional<uint64_t>();
  const Clock::time_point asked_at = Clock::now();
  DSEC_TRY(store_->put(store_key(id), json::dump(record), IfPresent::replace));
  DSEC_TRY(remember(id, std::make_shared<const ImageRecord>(record), "", asked_at));
  lock.unlock();
  if (replaces) wait_out_name();
  return {};
}

// A build's own names are used on its node alone.
bool Names::must_wait_out(std::string_view name) const {
  return waits_out_ && !name.starts_with(build_cache_prefix);
}

Result<bool> Names::erase(const std::string& project, const std::string& reference) {
  if (is_digest(reference)) DSEC_TRY(refresh_all());
  bool erased = false;
  for (const std::string& id : ids_for(project, reference)) {
    const std::lock_guard lock(lock_of(id));
    if (is_digest(reference)) {
      // The name may have moved to another image since the scan.
      DSEC_ASSIGN(const RecordPtr record, ask_store(id, ""));
      if (!record || record->info.digest != reference) continue;
    }
    if (const auto entry = table_.get(id); entry && entry->local) {
      erased = true;
      // In the store the name may be another image's, which this node has never shown.
      DSEC_ASSIGN(const auto shared, store_->get(store_key(id)));
      if (shared == json::dump(*entry->record)) DSEC_TRY(store_->remove(store_key(id)));
    } else {
      // Not parsed, so that a record that cannot be read can be removed.
      DSEC_ASSIGN(const auto size, store_->size_of(store_key(id)));
      erased = erased || size.has_value();
      DSEC_TRY(store_->remove(store_key(id)));
    }
    DSEC_TRY(forget(id));
  }
  if (erased && must_wait_out(reference)) wait_out_name();
  return erased;
}

Result<> Names::refresh_all() {
  const Clock::time_point asked_at = Clock::now();
  const std::lock_guard lock(scanning_);
  if (scan_began_ > asked_at) return scan_outcome_;
  scan_began_ = Clock::now();
  scan_outcome_ = scan();
  scan_stale_at_ = Clock::now() + (rest_per_scan * (Clock::now() - scan_began_));
  return scan_outcome_;
}

Result<> Names::refresh_all_if_stale() {
  return Clock::now() < scan_stale_at_.load() ? Result<>() : refresh_all();
}

Result<> Names::scan() {
  std::map<std::string, NameTable::Entry> unlisted = table_.entries();
  DSEC_ASSIGN(std::vector<ObjectStore::Listed> stale, store_->list(std::string(store_folder)));
  std::erase_if(stale, [&](const ObjectStore::Listed& listed) {
    if (!is_digest(concat(digest_prefix, listed.name))) return true;
    const auto entry = unlisted.extract(listed.name);
    return entry && !listed.version.empty() && entry.mapped().version == listed.version;
  });
  for (const auto& [id, entry] : unlisted) stale.push_back({.name = id});

  // One unreadable record must not hide the others.
  std::vector<Result<RecordPtr>> outcomes(stale.size());
  DSEC_TRY(in_parallel(stale.size(), [&](size_t index) -> Result<> {
    outcomes[index] = refresh(stale[index].name, stale[index].version);
    if (!outcomes[index] && outcomes[index].error().retryable) DSEC_TRY(outcomes[index]);
    return {};
  }));
  for (const Result<RecordPtr>& outcome : outcomes) DSEC_TRY(outcome);
  return {};
}

Result<> Names::share_local_names() {
  std::vector<std::string> ids;
  for (const auto& [id, entry] : table_.entries()) {
    if (entry.local) ids.push_back(id);
  }
  DSEC_TRY(in_parallel(ids.size(), [&](size_t index) { return share(ids[index]); }));
  if (local_count_ == 0) return {};
  log_warning(concat(local_count_.load(), " image names stay this node's own: in this store they ",
                     "name other images, or their layers are missing"));
  return {};
}

Result<bool> Names::has_local_names(meta::Store& metadata) {
  DSEC_ASSIGN(const std::vector<meta::Entry> locals, metadata.scan(local_prefix));
  return !locals.empty();
}

Result<std::vector<RecordPtr>> Names::hidden_by_local_names() {
  std::vector<RecordPtr> hidden;
  for (const auto& [id, entry] : table_.entries()) {
    if (!entry.local) continue;
    DSEC_ASSIGN(const std::optional<std::string> text, store_->get(store_key(id)));
    if (!text) continue;
    DSEC_ASSIGN(hidden.emplace_back(), parse_record(store_key(id), *text));
  }
  return hidden;
}

std::vector<std::string> Names::ids_for(const std::string& project,
                                        const std::string& reference) const {
  if (is_digest(reference)) return table_.ids_of_image(project, reference);
  return {name_id(project, reference)};
}

Result<RecordPtr> Names::refresh(const std::string& id, const std::string& listed_version) {
  const std::lock_guard lock(lock_of(id));
  return ask_store(id, listed_version);
}

Result<RecordPtr> Names::ask_store(const std::string& id, const std::string& listed_version) {
  std::optional<NameTable::Entry> entry = table_.get(id);
  if (entry && entry->local) return entry->record;
  const Clock::time_point asked_at = Clock::now();
  DSEC_ASSIGN(const std::optional<std::string> text, store_->get(store_key(id)));
  answered_at_ = Clock::now();
  if (!text) {
    DSEC_TRY(forget(id));
    return nullptr;
  }
  if (entry && json::dump(*entry->record) == *text) {
    entry->checked_at = asked_at;
    table_.set(id, *entry);
    if (!listed_version.empty()) DSEC_TRY(remember(id, entry->record, listed_version, asked_at));
    return entry->record;
  }
  DSEC_ASSIGN(RecordPtr record, parse_record(store_key(id), *text));
  if (id_of(*record) != id) return damaged(concat(store_key(id), " holds another name"));
  DSEC_TRY(remember(id, record, listed_version, asked_at));
  return record;
}

Result<> Names::share(const std::string& id) {
  const std::lock_guard lock(lock_of(id));
  const std::optional<NameTable::Entry> entry = table_.get(id);
  if (!entry || !entry->local) return {};
  // This may be the wrong store, or a bare mount point, and the name's only record would go there.
  for (const std::string& layer : layers_of(*entry->record)) {
    DSEC_ASSIGN(const auto size, store_->size_of(manifest_key(layer)));
    if (!size) return {};
  }
  DSEC_TRY(store_->put(store_key(id), json::dump(*entry->record), IfPresent::keep));
  const Clock::time_point asked_at = Clock::now();
  DSEC_ASSIGN(const std::optional<std::string> text, store_->get(store_key(id)));
  const Result<RecordPtr> shared = parse_record(id, text.value_or(""));
  if (!shared || (*shared)->info.digest != entry->record->info.digest) return {};
  return remember(id, *shared, "", asked_at);
}

// The store's answer may be as old as the question, and other nodes wait only so long from then.
Result<> Names::remember(const std::string& id, const RecordPtr& record, const std::string& version,
                         Clock::time_point asked_at) {
  const std::optional<NameTable::Entry> old = table_.get(id);
  // Only a copy, so a full disk here fails nothing.
  best_effort(metadata_->put(concat(copy_prefix, id), json::dump(Copy{*record, version})));
  if (old && old->local) DSEC_TRY(drop_local(*old->record));
  table_.set(id, {.record = record, .version = version, .checked_at = asked_at});
  return {};
}

Result<> Names::forget(const std::string& id) {
  const std::optional<NameTable::Entry> old = table_.get(id);
  if (!old) return {};
  best_effort(metadata_->erase(concat(copy_prefix, id)));
  if (old->local) DSEC_TRY(drop_local(*old->record));
  table_.erase(id);
  return {};
}

Result<> Names::drop_local(const ImageRecord& record) {
  DSEC_TRY(metadata_->erase(local_key(record)));
  --local_count_;
  return {};
}

std::mutex& Names::lock_of(const std::string& id) {
  return locks_.at(std::hash<std::string>()(id) % locks_.size());
}

Result<std::string> full_reference(const std::string& reference) {
  return is_digest(reference) ? reference : full_image_name(reference);
}

Failure no_such_image(const std::string& reference) {
  if (is_digest(reference)) {
    return not_found(concat("no image has the digest ", reference,
                            "; import one with `dsec image import SOURCE NAME`"));
  }
  return not_found(concat("no image is named ", quote(reference),
                          "; import it with `dsec image import SOURCE ", reference, "`"));
}

}  // namespace dsec::layers
