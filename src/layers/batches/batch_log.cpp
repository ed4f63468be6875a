#include "layers/batches/batch_log.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "json/json.h"

namespace dsec::layers {
namespace {

constexpr std::string_view prefix = "import-batches/";

std::string head_key(std::string_view id) { return concat(prefix, id, "/head"); }
std::string images_key(std::string_view id) { return concat(prefix, id, "/images"); }
std::string outcome_key(std::string_view id, int64_t index) {
  return concat(prefix, id, "/outcomes/", index);
}

Result<SavedBatch> parse_batch(const std::string& id, const std::vector<meta::Entry>& entries) {
  using json::Unknown;
  SavedBatch batch;
  for (const auto& [key, value] : entries) {
    if (key == head_key(id)) {
      DSEC_ASSIGN(batch.head, json::parse<BatchHead>(value, Unknown::ignore));
    } else if (key == images_key(id)) {
      DSEC_ASSIGN(batch.images, json::parse<std::vector<ImportRequest>>(value, Unknown::ignore));
    } else {
      DSEC_ASSIGN(batch.outcomes.emplace_back(), json::parse<Outcome>(value, Unknown::ignore));
    }
  }
  auto is_stray = [&](const Outcome& outcome) {
    return outcome.report.index < 0 || outcome.report.index >= batch.head.total;
  };
  const bool has_its_work =
      batch.head.finished_at > 0 || std::ssize(batch.images) == batch.head.total;
  if (batch.head.id != id || !has_its_work || std::ranges::any_of(batch.outcomes, is_stray)) {
    return platform_fault("its records are not whole");
  }
  std::ranges::stable_sort(batch.outcomes, {}, &Outcome::position);
  return batch;
}

}  // namespace

Result<std::vector<SavedBatch>> BatchLog::load() {
  DSEC_ASSIGN(std::vector<meta::Entry> all, store_->scan(prefix));
  std::map<std::string, std::vector<meta::Entry>> by_batch;
  for (meta::Entry& entry : all) {
    const size_t end = entry.key.find('/', prefix.size());
    const std::string id = entry.key.substr(prefix.size(), end - prefix.size());
    by_batch[id].push_back(std::move(entry));
  }
  std::vector<SavedBatch> batches;
  for (const auto& [id, entries] : by_batch) {
    Result<SavedBatch> batch = parse_batch(id, entries);
    if (batch) {
      batches.push_back(std::move(*batch));
      continue;
    }
    log_warning(concat("dropping the batch of imports ", quote(id), ": ", batch.error().message));
    for (const meta::Entry& entry : entries) DSEC_TRY(store_->erase(entry.key));
  }
  std::ranges::sort(batches, {}, [](const SavedBatch& batch) { return batch.head.created_at; });
  return batches;
}

Result<> BatchLog::add(const BatchHead& head, const std::vector<ImportRequest>& images) {
  DSEC_TRY(store_->put(images_key(head.id), json::dump(images)));
  return update(head);
}

Result<> BatchLog::update(const BatchHead& head) {
  DSEC_TRY(store_->put(head_key(head.id), json::dump(head)));
  return head.finished_at > 0 ? store_->erase(images_key(head.id)) : Result<>();
}

Result<> BatchLog::record(const std::string& id, const Outcome& outcome) {
  return store_->put(outcome_key(id, outcome.report.index), json::dump(outcome));
}

Result<> BatchLog::remove(const BatchHead& head) {
  DSEC_TRY(store_->erase(head_key(head.id)));
  for (int64_t index = 0; index < head.total; ++index) {
    DSEC_TRY(store_->erase(outcome_key(head.id, index)));
  }
  return store_->erase(images_key(head.id));
}

}  // namespace dsec::layers
