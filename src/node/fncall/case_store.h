#pragma once

#include <unistd.h>

#include "base/result.h"
#include "model/judge.h"
#include "node/fncall/lru_cache.h"

namespace dsec::node {

// A list of cases in a file, which goes with it.
class CaseList {
 public:
  CaseList(std::string path, std::vector<uint64_t> ends)
      : path_(std::move(path)), ends_(std::move(ends)) {}
  CaseList(const CaseList&) = delete;
  CaseList& operator=(const CaseList&) = delete;
  ~CaseList() { unlink(path_.c_str()); }

  size_t size() const { return ends_.size() / 2; }

  // Blocking.
  Result<JudgeCase> read(size_t index) const;

 private:
  std::string path_;
  std::vector<uint64_t> ends_;  // of each input and each expected output in turn
};

// The cases that projects have uploaded. It is a cache: a client sends again what has been dropped,
// and a new server starts with none.
class CaseStore {
 public:
  using Held = LruCache<CaseList>::Held;

  CaseStore(std::string dir, uint64_t most_bytes) : dir_(std::move(dir)), lists_(most_bytes) {}

  // Both block.
  Result<> start() const;
  Result<StoredCases> add(const std::string& project, const std::string& text);

  Result<Held> find(const std::string& project, const std::string& digest);

 private:
  std::string dir_;
  LruCache<CaseList> lists_;
};

}  // namespace dsec::node
