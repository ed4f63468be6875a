#include "node/lifecycle/records.h"

#include <algorithm>
#include <array>

#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "json/versioned.h"

namespace dsec::node {
namespace {

constexpr int64_t hours_kept = 24;

int64_t hour_of(double unix_time) { return static_cast<int64_t>(unix_time / 3600); }
std::string live_key(std::string_view id) { return concat("node/live/", id); }
std::string adding_key(std::string_view first_id) { return concat("node/adding/", first_id); }
std::string ended_prefix(int64_t hour) { return concat("node/ended/", hour, "/"); }
std::string cohort_key(std::string_view project, std::string_view key) {
  return concat("node/keys/", to_hex(project), "/", key);
}

template <class T>
Result<T> parse_stored(std::string_view text) {
  Result<T> value = json::parse<T>(text, json::Unknown::ignore);
  if (!value) return platform_fault("a stored record is damaged: " + value.error().message);
  return value;
}

Result<Record> parse_record(std::string_view text) {
  Result<Record> record = json::parse_versioned<Record>(text);
  if (record) return record;
  return platform_fault("cannot read a sandbox's record: " + record.error().message);
}

}  // namespace

double running_age(const Record& record) {
  return record.paused_at.value_or(unix_seconds()) - record.info.created_at - record.paused_seconds;
}

void mark_extended(Record& record, double seconds) {
  record.info.extended_seconds += seconds;
  const double idle_from = running_age(record) + record.info.spec.ttl_running_stop.value_or(0);
  record.idle_from_age = std::max(record.idle_from_age, idle_from) + seconds;
}

void mark_lifetime(Record& record, double seconds_from_now) {
  record.info.spec.max_lifetime = running_age(record) + seconds_from_now;
  record.info.extended_seconds = 0;
}

void settle_ends_at(Record& record) {
  SandboxInfo& info = record.info;
  if (info.spec.max_lifetime)
    info.ends_at =
        info.created_at + record.paused_seconds + *info.spec.max_lifetime + info.extended_seconds;
}

void mark_ended(Record& record, EndReason reason) {
  if (record.info.end_reason) return;
  record.info.state = SandboxState::stopped;
  record.info.end_reason = reason;
  record.info.ended_at = unix_seconds();
}

Result<std::string> Records::node_id() {
  DSEC_ASSIGN(const std::optional<std::string> stored, store_.get("node/id"));
  if (stored) return *stored;
  std::string id = random_hex(node_id_digits);
  DSEC_TRY(store_.put("node/id", id));
  return id;
}

Result<> Records::add(std::span<const Record> records, const std::string& request) {
  const Record& first = records.front();
  if (records.size() == 1 && !first.key) return update(first);
  Cohort cohort = {.request = request};
  for (const Record& record : records) cohort.ids.push_back(record.info.id);
  const std::string marker = adding_key(first.info.id);
  std::vector<meta::Edit> opening;
  if (records.size() > 1) opening.emplace_back(marker, json::dump(cohort));
  // A key whose sandboxes are unknown counts as unused.
  if (first.key) opening.emplace_back(cohort_key(first.project, *first.key), json::dump(cohort));
  opening.emplace_back(live_key(first.info.id), json::dump(first));
  DSEC_TRY(store_.apply(opening));
  for (const Record& record : records.subspan(1)) DSEC_TRY(update(record));
  return records.size() > 1 ? store_.erase(marker) : Result<>();
}

Result<> Records::update(const Record& record) {
  return store_.put(live_key(record.info.id), json::dump(record));
}

Result<> Records::archive(Record record) {
  record.info.state = SandboxState::removed;
  const std::array<meta::Edit, 2> move = {
      {{.key = ended_prefix(hour_of(unix_seconds())) + record.info.id, .value = json::dump(record)},
       {.key = live_key(record.info.id), .value = std::nullopt}}};
  return store_.apply(move);
}

Result<std::vector<Record>> Records::scan(const std::string& prefix) {
  DSEC_ASSIGN(const std::vector<meta::Entry> entries, store_.scan(prefix));
  std::vector<Record> records;
  for (const meta::Entry& entry : entries) {
    DSEC_ASSIGN(records.emplace_back(), parse_record(entry.value));
  }
  return records;
}

Result<std::vector<Record>> Records::load_live() {
  DSEC_ASSIGN(const std::vector<meta::Entry> unfinished, store_.scan(adding_key("")));
  for (const meta::Entry& marker : unfinished) {
    DSEC_ASSIGN(const Cohort cohort, parse_stored<Cohort>(marker.value));
    for (const std::string& id : cohort.ids) DSEC_TRY(store_.erase(live_key(id)));
    DSEC_TRY(store_.erase(marker.key));
  }
  return scan(live_key(""));
}

Result<std::optional<Record>> Records::find(const std::string& id) {
  DSEC_ASSIGN(std::optional<std::string> text, store_.get(live_key(id)));
  const int64_t now = hour_of(unix_seconds());
  for (int64_t hour = now; !text && hour >= now - hours_kept; --hour) {
    DSEC_ASSIGN(text, store_.get(ended_prefix(hour) + id));
  }
  if (!text) return std::nullopt;
  return parse_record(*text);
}

Result<std::vector<Record>> Records::list_ended() { return scan("node/ended/"); }

Result<std::optional<Cohort>> Records::find_key(const std::string& project,
                                                const std::string& key) {
  DSEC_ASSIGN(const std::optional<std::string> text, store_.get(cohort_key(project, key)));
  if (!text) return std::nullopt;
  DSEC_ASSIGN(Cohort cohort, parse_stored<Cohort>(*text));
  if (cohort.ids.size() > 1) {
    // A create that could not write all of its records has discarded its sandboxes.
    DSEC_ASSIGN(const auto unfinished, store_.get(adding_key(cohort.ids.front())));
    if (unfinished) return std::nullopt;
  }
  return cohort;
}

Result<> Records::forget_keys() {
  DSEC_ASSIGN(const std::vector<meta::Entry> keys, store_.scan("node/keys/"));
  for (const meta::Entry& each : keys) DSEC_TRY(store_.erase(each.key));
  return {};
}

Result<> Records::prune(double now) {
  const int64_t first_kept = hour_of(now) - hours_kept;
  DSEC_ASSIGN(const std::optional<std::string> pruned, store_.get("node/pruned"));
  int64_t hour = parse_number<int64_t>(pruned.value_or("")).value_or(first_kept);
  for (; hour < first_kept; ++hour) {
    DSEC_ASSIGN(const std::vector<Record> records, scan(ended_prefix(hour)));
    for (const Record& record : records) {
      DSEC_TRY(store_.erase(ended_prefix(hour) + record.info.id));
      DSEC_TRY(forget_key_if_unused(record));
    }
  }
  return store_.put("node/pruned", concat(hour));
}

Result<> Records::forget_key_if_unused(const Record& record) {
  if (!record.key) return {};
  DSEC_ASSIGN(const std::optional<Cohort> cohort, find_key(record.project, *record.key));
  if (!cohort) return {};
  for (const std::string& id : cohort->ids) {
    DSEC_ASSIGN(const std::optional<Record> member, find(id));
    if (member) return {};
  }
  return store_.erase(cohort_key(record.project, *record.key));
}

}  // namespace dsec::node
