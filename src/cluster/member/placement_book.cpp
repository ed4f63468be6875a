#include "cluster/member/placement_book.h"

#include "base/text.h"
#include "json/json.h"

namespace dsec::cluster {
namespace {

// More than are written, so that it keeps up, and few enough to hold no create up.
constexpr int erased_with_each_write = 8;

int64_t current_day() { return static_cast<int64_t>(unix_seconds() / key_seconds); }
std::string day_prefix(int64_t day) { return concat("days/", day, "/"); }
std::string line_key(int64_t day, const std::string& project, const std::string& key) {
  return concat(day_prefix(day), to_hex(project), "/", key);
}

}  // namespace

Result<std::unique_ptr<PlacementBook>> PlacementBook::open(const std::string& path,
                                                           bool has_served_alone) {
  DSEC_ASSIGN(auto store, meta::open_sqlite(path));
  if (has_served_alone) DSEC_TRY(store->put("since", "0"));
  DSEC_ASSIGN(const std::optional<std::string> since, store->get("since"));
  DSEC_ASSIGN(const std::optional<std::string> pruned, store->get("pruned"));
  if (!pruned) DSEC_TRY(store->put("pruned", concat(current_day())));
  auto book = std::make_unique<PlacementBook>(std::move(store));
  if (since) book->since_ = json::parse<double>(*since).value_or(0);
  book->pruned_ = parse_number<int64_t>(pruned.value_or("")).value_or(current_day());
  return book;
}

std::optional<double> PlacementBook::since() const {
  const double since = since_;
  return since < 0 ? std::nullopt : std::optional(since);
}

Result<std::optional<PlacementBook::Line>> PlacementBook::read(const std::string& project,
                                                               const std::string& key) {
  const int64_t today = current_day();
  for (const int64_t day : {today, today - 1}) {
    DSEC_ASSIGN(const std::optional<std::string> text, store_->get(line_key(day, project, key)));
    if (text) return json::parse<Line>(*text, json::Unknown::ignore);
  }
  return std::nullopt;
}

Result<> PlacementBook::prune_some(int64_t today) {
  if (pruned_ >= today - 1) return {};
  if (expired_.empty()) {
    DSEC_ASSIGN(expired_, store_->scan(day_prefix(pruned_)));
  }
  for (int count = 0; count < erased_with_each_write && !expired_.empty(); ++count) {
    DSEC_TRY(store_->erase(expired_.back().key));
    expired_.pop_back();
  }
  return expired_.empty() ? store_->put("pruned", concat(++pruned_)) : Result<>();
}

Result<> PlacementBook::write(const std::string& project, const std::string& key,
                              const Line& line) {
  if (!since()) {
    const double now = unix_seconds();
    DSEC_TRY(store_->put("since", json::dump(now)));
    since_ = now;
  }
  const int64_t today = current_day();
  best_effort(prune_some(today));
  return store_->put(line_key(today, project, key), json::dump(line));
}

Task<Result<>> PlacementBook::clear() {
  auto work = [&]() -> Result<> {
    DSEC_ASSIGN(const std::vector<meta::Entry> lines, store_->scan("days/"));
    for (const meta::Entry& line : lines) DSEC_TRY(store_->erase(line.key));
    since_ = -1;
    return store_->erase("since");
  };
  co_return co_await worker_.run(work);
}

Task<Result<Claimed>> PlacementBook::claim(const std::string& project, const Claim& request) {
  auto work = [&]() -> Result<Claimed> {
    DSEC_ASSIGN(const std::optional<Line> known, read(project, request.key));
    const bool is_granted = !known || (request.placement.turn > known->placement.turn &&
                                       !(request.only_if_unseen && known->was_seen));
    const Line line = {is_granted ? request.placement : known->placement, !is_granted};
    DSEC_TRY(write(project, request.key, line));
    return Claimed{line.placement, is_granted};
  };
  co_return co_await worker_.run(work);
}

Task<Result<std::optional<Placement>>> PlacementBook::find(const std::string& project,
                                                           const std::string& key) {
  auto work = [&]() -> Result<std::optional<Placement>> {
    DSEC_ASSIGN(const std::optional<Line> known, read(project, key));
    if (!known) return std::nullopt;
    if (!known->was_seen) DSEC_TRY(write(project, key, {known->placement, true}));
    return known->placement;
  };
  co_return co_await worker_.run(work);
}

}  // namespace dsec::cluster
