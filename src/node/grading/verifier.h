#pragma once

#include "model/grading.h"
#include "service/sandboxes.h"

namespace dsec::node {

// Runs the command in a grading sandbox, and fills in the `result` and `files` of `graded`.
Task<Result<>> run_verifier(Sandboxes& sandboxes, const Caller& owner, const std::string& grader,
                            const GradeRequest& request, GradeResult& graded);

}  // namespace dsec::node
