#pragma once

#include "model/fields.h"

// The table [fncall]. docs/fncall.md and docs/languages.md say what each setting means.
namespace dsec::node {

struct WarmImports {
  std::vector<std::string> imports;
  std::vector<std::string> imports_if_named;  // for programs whose text has the name

  static void fields(auto& self, auto&& visit) {
    visit("imports", self.imports);
    visit("imports_if_named", self.imports_if_named);
  }
};

struct Language {
  std::string source;  // the file that gets the code
  std::vector<std::string> compile;
  std::vector<std::string> run;
  StringMap files;  // more to place beside the code
  StringMap env;
  std::vector<std::string> check;  // exits with 0 if the image has all that the commands need
  std::string package;             // for the error if it does not
  std::string image;
  std::string function;             // the language that calls a function of the code, for `judge`
  int64_t gpus = 0;                 // for a call that does not say
  std::optional<WarmImports> warm;  // `run` is then Python and a script

  static void fields(auto& self, auto&& visit) {
    visit("source", self.source);
    visit("compile", self.compile);
    visit("run", self.run);
    visit("files", self.files);
    visit("env", self.env);
    visit("check", self.check);
    visit("package", self.package);
    visit("image", self.image);
    visit("function", self.function);
    visit("gpus", self.gpus);
    visit("warm", self.warm);
  }
};

struct FnCallSettings {
  std::string image = "fncall";
  int64_t max_concurrent = 0;  // 0: two for each core
  int64_t max_calls = 16384;
  double idle_seconds = 60;
  int64_t artifact_cache_mb = 256;
  int64_t case_cache_mb = 8192;
  std::vector<std::string> open_run_code;
  std::map<std::string, Language> languages;

  static void fields(auto& self, auto&& visit) {
    visit("image", self.image);
    visit("max_concurrent", self.max_concurrent);
    visit("max_calls", self.max_calls);
    visit("idle_seconds", self.idle_seconds);
    visit("artifact_cache_mb", self.artifact_cache_mb);
    visit("case_cache_mb", self.case_cache_mb);
    visit("open_run_code", self.open_run_code);
    visit("languages", self.languages);
  }
};

}  // namespace dsec::node
