#pragma once

#include "layers/erofs/file_writer.h"
#include "layers/erofs/tree.h"
#include "model/sandbox.h"
#include "node/grading/grade_rules.h"
#include "node/grading/patch.h"

namespace dsec::backends {
class Comparison;
}

namespace dsec::node {

struct GradingLayer {
  GradeResult graded;          // has only `left_out` and `flags`
  bool changes_users = false;  // so the agent may have removed the verifier's
  std::optional<Patch> patch;  // of what is let in, if it was wanted and is not too large
};

// Blocking. Makes the layer that a grading sandbox has over the baseline: the changes that are let
// in, and the task's own files.
Result<GradingLayer> write_grading_layer(backends::Comparison& disk, const GradeRules& rules,
                                         const SandboxSpec& spec, bool wants_patch,
                                         layers::erofs::Tree& tree, layers::erofs::DataSink& data);

}  // namespace dsec::node
