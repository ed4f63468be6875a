#pragma once

#include <atomic>
#include <functional>

#include "meta/store.h"
#include "model/access.h"

namespace dsec {

// Nothing is ever dropped from it. Calls block, and `add` must come from one thread at a time.
class AuditLog {
 public:
  static Result<std::unique_ptr<AuditLog>> open(meta::Store& store);
  AuditLog(meta::Store& store, int64_t last) : store_(store), last_(last) {}

  // Gives it a number and the time.
  Result<> add(AuditEntry entry);
  Result<AuditPage> read(int64_t after,
                         const std::function<bool(const AuditEntry&)>& is_wanted) const;

 private:
  meta::Store& store_;
  std::atomic<int64_t> last_;
};

}  // namespace dsec
