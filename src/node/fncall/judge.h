#pragma once

#include "node/fncall/builder.h"
#include "node/fncall/case_store.h"

namespace dsec::node {

struct JudgeParts {
  ProgramBuilder& builder;
  StepExecutor& executor;
  CaseStore& cases;
  size_t cases_at_once;
};

// Each case is a step of its own. Its expected output stays in the server, or goes to a checker,
// which is another step.
Task<Result<JudgeResult>> judge_program(const JudgeParts& parts, const Errand& errand,
                                        const JudgeRequest& request);

}  // namespace dsec::node
