#include "node/jobs/result_queue.h"

#include "node/history/annotations.h"

namespace dsec::node {
namespace {

constexpr size_t most_results_at_once = 1024;
constexpr size_t most_result_bytes_at_once = 16 * MiB;

// Only the results above `acked` and up to `last` count.
struct Cursors {
  int64_t acked = 0;
  int64_t last = 0;

  static void fields(auto& self, auto&& visit) {
    visit("acked", self.acked);
    visit("last", self.last);
  }
};

constexpr std::string_view results_prefix = "results/";

std::string cursors_key(std::string_view job) { return concat("queues/", job); }
std::string result_key(const JobName& name, int64_t cursor) {
  return concat(results_prefix, name.key(), "/", cursor);
}

}  // namespace

Result<std::map<std::string, RolloutResult>> ResultQueue::all() {
  return store_.scan<RolloutResult>(std::string(results_prefix));
}

Result<> ResultQueue::recover() {
  DSEC_ASSIGN(const auto results, all());
  for (const auto& [key, result] : results) {
    const std::string job = key.substr(0, key.rfind('/')).substr(results_prefix.size());
    DSEC_ASSIGN(const auto cursors, store_.get<Cursors>(cursors_key(job)));
    if (result.cursor <= cursors.acked || result.cursor > cursors.last)
      DSEC_TRY(store_.raw().erase(key));
  }
  return {};
}

Result<> ResultQueue::push(const JobName& name, RolloutResult result) {
  DSEC_ASSIGN(auto cursors, store_.get<Cursors>(cursors_key(name.key())));
  result.cursor = ++cursors.last;
  DSEC_TRY(store_.put(result_key(name, result.cursor), result));
  return store_.put(cursors_key(name.key()), cursors);
}

Result<std::vector<RolloutResult>> ResultQueue::read(const JobName& name, int64_t after) {
  DSEC_ASSIGN(const auto cursors, store_.get<Cursors>(cursors_key(name.key())));
  std::vector<RolloutResult> results;
  size_t bytes = 0;
  for (int64_t cursor = std::max(after, cursors.acked); cursor < cursors.last &&
                                                        results.size() < most_results_at_once &&
                                                        bytes < most_result_bytes_at_once;) {
    DSEC_ASSIGN(auto result, store_.get<RolloutResult>(result_key(name, ++cursor)));
    DSEC_ASSIGN(result.annotations, load_annotations(store_, result.worker));
    for (const auto& [annotation, value] : result.annotations) bytes += value.size();
    results.push_back(std::move(result));
  }
  return results;
}

Result<> ResultQueue::ack(const JobName& name, int64_t cursor) {
  DSEC_ASSIGN(auto cursors, store_.get<Cursors>(cursors_key(name.key())));
  if (cursor < 0 || cursor > cursors.last) {
    return invalid_request(concat("the job ", quote(name.job), " has given no cursor ", cursor,
                                  "; its last is ", cursors.last));
  }
  if (cursor <= cursors.acked) return {};
  const int64_t first = std::exchange(cursors.acked, cursor) + 1;
  DSEC_TRY(store_.put(cursors_key(name.key()), cursors));
  for (int64_t each = first; each <= cursor; ++each)
    DSEC_TRY(store_.raw().erase(result_key(name, each)));
  return {};
}

Result<int64_t> ResultQueue::cursor_at(const JobName& name, int64_t stamp) {
  DSEC_ASSIGN(const auto cursors, store_.get<Cursors>(cursors_key(name.key())));
  int64_t low = cursors.acked;
  for (int64_t high = cursors.last; low < high;) {
    const int64_t middle = (low + high + 1) / 2;
    DSEC_ASSIGN(const auto result, store_.get<RolloutResult>(result_key(name, middle)));
    if (stamp_of(result.ended_at) <= stamp) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

Result<int64_t> ResultQueue::count(const JobName& name) {
  DSEC_ASSIGN(const auto cursors, store_.get<Cursors>(cursors_key(name.key())));
  return cursors.last - cursors.acked;
}

}  // namespace dsec::node
