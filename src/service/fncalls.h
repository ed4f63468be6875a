#pragma once

#include "async/task.h"
#include "model/caller.h"
#include "model/judge.h"

namespace dsec {

// Short, stateless runs. No call leaves anything behind, so each is safe to repeat.
class FnCalls {
 public:
  virtual ~FnCalls() = default;

  virtual Task<Result<FnCallResult>> run(const Caller& caller, const FnCallRequest& request) = 0;

  // Fails as not found if a list of cases is not stored, or no longer.
  virtual Task<Result<JudgeResult>> judge(const Caller& caller, const JudgeRequest& request) = 0;

  // `text` is the JSON of a Listing<JudgeCase>, and its digest is that of these bytes.
  virtual Task<Result<StoredCases>> store_cases(const Caller& caller, const std::string& text) = 0;

  // Returns at once. It also holds for a call that has yet to arrive.
  virtual Task<Result<>> cancel(const Caller& caller, const std::string& request_id) = 0;
};

}  // namespace dsec
