#pragma once

#include "node/grading/grading_layer.h"
#include "service/sandboxes.h"

namespace dsec::node {

// Runs the command in a grading sandbox, and fills in the `result` and `files` of its `graded`.
Task<Result<>> run_verifier(Sandboxes& sandboxes, const Caller& owner, const std::string& grader,
                            const GradeRequest& request, GradingLayer& layer);

}  // namespace dsec::node
