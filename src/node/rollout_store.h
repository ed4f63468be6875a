#pragma once

#include "async/worker_pool.h"
#include "json/json.h"
#include "meta/store.h"

namespace dsec::node {

// Annotations, leases, workers and results. They can be large, so they have a database and a thread
// apart from the records that creates wait for. `run` keeps the writes in order; the rest block.
//
//   annotations/ID               the names and sizes of a sandbox's annotations
//   annotations/ID/NAME          a value
//   leases/JOB                   JOB is the project and the name, each in hex
//   workers/ID                   a worker that is not yet cleaned up
//   queues/JOB                   the cursors of a job's results
//   results/JOB/CURSOR           a result that is not yet acknowledged
class RolloutStore {
 public:
  explicit RolloutStore(std::unique_ptr<meta::Store> store) : store_(std::move(store)) {}

  template <class Work>
  auto run(Work& work) {
    return keeper_.run(work);
  }
  void shut_down() { keeper_.stop(); }

  meta::Store& raw() { return *store_; }

  template <class T>
  Result<> put(const std::string& key, const T& value) {
    return store_->put(key, json::dump(value));
  }

  // A missing one has its defaults.
  template <class T>
  Result<T> get(const std::string& key) {
    DSEC_ASSIGN(const std::optional<std::string> text, store_->get(key));
    return parse<T>(text.value_or("{}"));
  }

  template <class T>
  Result<std::map<std::string, T>> scan(const std::string& prefix) {
    DSEC_ASSIGN(const std::vector<meta::Entry> entries, store_->scan(prefix));
    std::map<std::string, T> values;
    for (const meta::Entry& entry : entries) {
      DSEC_ASSIGN(values[entry.key], parse<T>(entry.value));
    }
    return values;
  }

 private:
  template <class T>
  static Result<T> parse(std::string_view text) {
    Result<T> value = json::parse<T>(text, json::Unknown::ignore);
    if (!value) return platform_fault("a stored record is damaged: " + value.error().message);
    return value;
  }

  std::unique_ptr<meta::Store> store_;
  WorkerPool keeper_{1};
};

}  // namespace dsec::node
