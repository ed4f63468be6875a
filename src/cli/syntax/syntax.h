#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11 names it
class App;
}

namespace dsec::cli {

using Words = std::vector<std::string>;

// Declares a command's options and subcommands. Keeps CLI11, slow to compile, in one file.
class Syntax {
 public:
  using Variable = std::variant<std::string*, int64_t*, Words*, std::optional<std::string>*,
                                std::optional<int64_t>*, std::optional<double>*>;
  using Run = std::function<Result<int>()>;

  // Runs the command that `arguments` name, of those that `declare` adds.
  static Result<int> run(Words arguments, const std::function<void(const Syntax&)>& declare);

  // Gives the new command, and the options that it will be run with.
  template <class Options>
  std::pair<Syntax, Options&> command(const char* name, const char* summary,
                                      Result<int> (*run)(const Options&)) const {
    const auto options = std::make_shared<Options>();
    return {add_command(name, summary, [run, options] { return run(*options); }), *options};
  }
  Syntax group(const char* name, const char* summary) const;

  void positional(const char* name, Variable variable, const char* help) const;
  void optional_positional(const char* name, Variable variable, const char* help) const;
  void option(const char* names, const char* value_name, Variable variable,
              const std::string& help) const;
  void flag(const char* names, bool* variable, const char* help) const;
  void json_flag(bool* json) const { flag("--json", json, "Print JSON"); }
  // Goes after `json_flag`, which it excludes.
  void quiet_flag(bool* quiet, const char* help) const;
  void footer(const char* text) const;

  // The command ends with a program to run in a sandbox, and its arguments.
  void program(Words* argv) const;

 private:
  struct Command {
    CLI::App* app;
    Run run;
    Words* program = nullptr;
  };

  Syntax(CLI::App& app, std::list<Command>& commands) : app_(&app), commands_(&commands) {}
  Syntax add_command(const char* name, const char* summary, Run run) const;

  CLI::App* app_;
  std::list<Command>* commands_;
};

void add_sandbox_commands(const Syntax& dsec);
void add_vm_commands(const Syntax& dsec);
void add_image_commands(const Syntax& dsec);
void add_access_commands(const Syntax& dsec);
void add_server_commands(const Syntax& dsec);
void add_cluster_commands(const Syntax& dsec);

void state_dir_option(const Syntax& command, std::string* state_dir);

}  // namespace dsec::cli
