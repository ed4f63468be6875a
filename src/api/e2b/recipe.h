#pragma once

#include "base/result.h"
#include "model/fields.h"

namespace dsec::api::e2b {

struct RecipeStep {
  std::string type;
  std::vector<std::string> args;
  std::string files_hash;
  std::optional<bool> force;
  std::optional<bool> force_upload;  // the SDK has seen to it

  static void fields(auto& self, auto&& visit) {
    visit("type", self.type);
    visit("args", self.args);
    visit("filesHash", self.files_hash);
    visit("force", self.force);
    visit("forceUpload", self.force_upload);
  }
};

// A template as the SDKs send it.
struct Recipe {
  std::optional<std::string> from_image;
  std::optional<std::string> from_template;
  std::vector<RecipeStep> steps;
  bool force = false;
  std::optional<std::string> start_command;
  std::optional<std::string> ready_command;

  static void fields(auto& self, auto&& visit) {
    visit("fromImage", self.from_image);
    visit("fromTemplate", self.from_template);
    visit("steps", self.steps);
    visit("force", self.force);
    visit("startCmd", self.start_command);
    visit("readyCmd", self.ready_command);
  }
};

struct Translated {
  std::string dockerfile;
  StringMap build_args;
  std::vector<size_t> step_of_line;  // from 1; 0 is the base
};

// `user` is that of a base that is a template. Any other base is given E2B's own first.
Result<Translated> to_dockerfile(const Recipe& recipe, const std::string& base,
                                 const std::optional<std::string>& user);

}  // namespace dsec::api::e2b
