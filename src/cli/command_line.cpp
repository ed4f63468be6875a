#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <list>

#include "base/text.h"
#include "cli/bench.h"
#include "cli/cp.h"
#include "cli/doctor.h"
#include "cli/down.h"
#include "cli/exec.h"
#include "cli/image.h"
#include "cli/ps.h"
#include "cli/run.h"
#include "cli/serve.h"
#include "cli/stop.h"
#include "service/client.h"

namespace dsec::cli {
namespace {

using Words = std::vector<std::string>;

struct Command {
  CLI::App* app;
  std::function<Result<int>()> run;
  Words* program = nullptr;  // takes the program to run in a sandbox, with its arguments
};

class Commands {
 public:
  template <class Options>
  struct Added {
    CLI::App& app;
    Options& options;
    Command& command;
  };

  template <class Options>
  Added<Options> add(CLI::App& parent, const char* name, const char* summary,
                     Result<int> (*run)(const Options&)) {
    const auto options = std::make_shared<Options>();
    Command& command = commands_.emplace_back(parent.add_subcommand(name, summary),
                                              [run, options] { return run(*options); });
    return {*command.app, *options, command};
  }

  const Command* find(const std::function<bool(const Command&)>& matches) const {
    const auto found = std::ranges::find_if(commands_, matches);
    return found == commands_.end() ? nullptr : &*found;
  }

 private:
  std::list<Command> commands_;
};

template <class T>
CLI::Option* option(CLI::App& app, const char* names, const char* value_name, T& value,
                    const std::string& help) {
  if constexpr (is_instance<T, std::optional>) {
    // CLI11 itself takes an empty value for none, which would widen a filter.
    using Value = T::value_type;
    auto set = [&value](const Value& given) { value = given; };
    return app.add_option_function<Value>(names, set, help)->type_name(value_name);
  } else {
    return app.add_option(names, value, help)->type_name(value_name)->allow_extra_args(false);
  }
}

template <class T>
CLI::Option* positional(CLI::App& app, const char* name, T& value, const char* help) {
  return app.add_option(name, value, help)->type_name("")->required();
}

void json_flag(CLI::App& app, bool& json) { app.add_flag("--json", json, "Print JSON"); }

void state_dir_option(CLI::App& app, std::string& state_dir) {
  state_dir = default_state_dir();
  option(app, "--state-dir", "DIR", state_dir, concat("The server's state (", state_dir, ")"));
}

void filter_options(CLI::App& app, auto& options) {
  option(app, "--job", "JOB", options.job, "Those of this job");
  option(app, "-l,--label", "NAME=VALUE", options.labels, "Those with this label; repeatable");
}

void command_options(CLI::App& app, CommandOptions& options) {
  app.add_flag("-i,--interactive", options.interactive, "Pass standard input on");
  app.add_flag("-t,--tty", options.tty, "Give the command a terminal");
  option(app, "-e,--env", "NAME[=VALUE]", options.env, "Set a variable; repeatable");
  option(app, "-u,--user", "USER[:GROUP]", options.user, "Run as this user");
  option(app, "-w,--workdir", "DIR", options.workdir, "Run in this directory");
  option(app, "--timeout", "SECONDS", options.timeout, "Kill the command then, and exit with 124");
  app.footer("The command and its arguments come last, after an optional --.");
}

void add_server_commands(CLI::App& dsec, Commands& commands) {
  const auto serve = commands.add(dsec, "serve", "Run the server", run_serve);
  state_dir_option(serve.app, serve.options.state_dir);
  option(serve.app, "--listen", "HOST:PORT|unix:PATH", serve.options.listen,
         "Where to take calls; repeatable (127.0.0.1:7480)");
  option(serve.app, "--store", "DIR", serve.options.store, "Where to keep layers");
  option(serve.app, "--config", "FILE", serve.options.config, "Settings, in TOML");
  option(serve.app, "--cgroup-parent", "PATH", serve.options.cgroup_parent,
         "The cgroup to hold all sandboxes (the server's own)");

  const auto down = commands.add(dsec, "down", "Stop the server and every sandbox", run_down);
  state_dir_option(down.app, down.options.state_dir);

  const auto doctor = commands.add(dsec, "doctor", "Say what this host lacks", run_doctor);
  state_dir_option(doctor.app, doctor.options.state_dir);
  json_flag(doctor.app, doctor.options.json);

  const auto bench = commands.add(dsec, "bench", "Time create, exec and stop", run_bench);
  positional(bench.app, "IMAGE", bench.options.image, "An image that has `true`");
  option(bench.app, "-n,--count", "N", bench.options.count,
         concat("How many sandboxes (", bench.options.count, ")"));
  json_flag(bench.app, bench.options.json);
}

void add_image_commands(CLI::App& dsec, Commands& commands) {
  CLI::App& image = *dsec.add_subcommand("image", "Import and manage images");

  const auto import = commands.add(image, "import", "Import an image", run_image_import);
  positional(import.app, "SOURCE", import.options.source,
             "oci:DIR[:TAG], docker-archive:FILE[:TAG], a tar or a directory");
  positional(import.app, "NAME", import.options.name, "What to call it");
  json_flag(import.app, import.options.json);

  const auto ls = commands.add(image, "ls", "List images", run_image_ls);
  json_flag(ls.app, ls.options.json);
  ls.app.add_flag("-q,--quiet", ls.options.quiet, "Print only names")->excludes("--json");

  const auto inspect = commands.add(image, "inspect", "Describe an image", run_image_inspect);
  positional(inspect.app, "NAME", inspect.options.name, "Its name or digest");
  json_flag(inspect.app, inspect.options.json);

  const auto rm = commands.add(image, "rm", "Remove images", run_image_rm);
  positional(rm.app, "NAME", rm.options.names, "Their names");
}

void add_run_command(CLI::App& dsec, Commands& commands) {
  const auto [app, options, command] =
      commands.add(dsec, "run", "Run a command in a new sandbox", run_run);
  const SandboxSpec defaults;
  command.program = &options.command.argv;
  positional(app, "IMAGE", options.image, "The base image");
  app.add_flag("-d,--detach", options.detach, "Print the sandbox's id and leave it running");
  command_options(app, options.command);
  option(app, "--workspace", "IMAGE", options.workspace, "Lay this image over the base");
  option(app, "--toolkit", "IMAGE", options.toolkits, "Lay this image over those; repeatable");
  option(app, "-m,--memory", "SIZE", options.memory,
         concat("Memory limit (", defaults.memory_limit_mb, "m)"));
  option(app, "--cpus", "CORES", options.cpus,
         concat("CPU limit (", defaults.cpu_cores_limit, ")"));
  option(app, "--disk", "SIZE", options.disk, concat("Disk limit (", defaults.disk_limit_mb, "m)"));
  option(app, "--pids-limit", "N", options.pids_limit,
         concat("Limit on processes and threads (", defaults.pids_limit, ")"));
  option(app, "--shm-size", "SIZE", options.shm_size, "Size of /dev/shm");
  option(app, "--idle-timeout", "SECONDS", options.idle_timeout,
         concat("Stop it when idle this long; 0 for never (", defaults.ttl_running_stop.value_or(0),
                ")"));
  option(app, "--max-lifetime", "SECONDS", options.max_lifetime, "Stop it at this age");
  option(app, "--job", "JOB", options.job, "The job that it belongs to");
  option(app, "-l,--label", "NAME=VALUE", options.labels, "Label it; repeatable");
}

void add_sandbox_commands(CLI::App& dsec, Commands& commands) {
  const auto exec = commands.add(dsec, "exec", "Run a command in a running sandbox", run_exec);
  exec.command.program = &exec.options.command.argv;
  positional(exec.app, "SANDBOX", exec.options.sandbox, "Its id, or the start of it");
  command_options(exec.app, exec.options.command);

  const auto ps = commands.add(dsec, "ps", "List sandboxes", run_ps);
  filter_options(ps.app, ps.options);
  option(ps.app, "--state", "STATE", ps.options.state, "Those in this state");
  json_flag(ps.app, ps.options.json);
  ps.app.add_flag("-q,--quiet", ps.options.quiet, "Print only ids")->excludes("--json");

  const auto cp = commands.add(dsec, "cp", "Copy files into or out of a sandbox", run_cp);
  positional(cp.app, "SOURCE", cp.options.source, "SANDBOX:PATH, a local path, or - for a tar");
  positional(cp.app, "DESTINATION", cp.options.destination, "Likewise");

  const auto stop = commands.add(dsec, "stop", "Stop and remove sandboxes", run_stop);
  positional(stop.app, "SANDBOX", stop.options.sandboxes, "Their ids")->required(false);
  filter_options(stop.app, stop.options);
  option(stop.app, "--keep-for", "SECONDS", stop.options.keep_for, "Keep their disks this long");
}

// Whether the word after this option, or cluster of short options, is its value.
bool takes_next_word(const CLI::App& app, const std::string& word) {
  auto takes_value = [&](const std::string& name) {
    const CLI::Option* known = app.get_option_no_throw(name);
    return known != nullptr && known->get_items_expected_max() > 0;
  };
  if (word.starts_with("--")) return takes_value(word);
  for (size_t index = 1; index < word.size(); ++index) {
    if (takes_value({'-', word[index]})) return index + 1 == word.size();
  }
  return false;
}

// Cuts off what follows "--", or starts at the second plain word. CLI11 must not see it: it would
// take options from it, and split "[a,b]".
Words take_program(const CLI::App& app, Words& arguments) {
  bool has_target = false;
  for (auto word = arguments.begin() + 1; word != arguments.end(); ++word) {
    const bool is_plain = !word->starts_with('-');
    if (has_target && (is_plain || *word == "--")) {
      Words program(is_plain ? word : word + 1, arguments.end());
      arguments.erase(word, arguments.end());
      return program;
    }
    has_target = has_target || is_plain;
    if (!is_plain && takes_next_word(app, *word) && word + 1 != arguments.end()) ++word;
  }
  return {};
}

}  // namespace

Result<int> run_command_line(Words arguments) {
  CLI::App dsec("Sandboxes for training and evaluating language-model agents", "dsec");
  dsec.set_version_flag("--version", "dsec " DSEC_VERSION);
  dsec.require_subcommand(0, 1);
  Commands commands;
  add_run_command(dsec, commands);
  add_sandbox_commands(dsec, commands);
  add_image_commands(dsec, commands);
  add_server_commands(dsec, commands);

  const Command* with_program = commands.find([&](const Command& command) {
    return command.program != nullptr && !arguments.empty() &&
           arguments[0] == command.app->get_name();
  });
  if (with_program != nullptr) *with_program->program = take_program(*with_program->app, arguments);
  try {
    std::ranges::reverse(arguments);  // as CLI11 wants them
    dsec.parse(arguments);
  } catch (const CLI::Success& help_or_version) {
    return dsec.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    return invalid_request(concat(error.what(), " (see --help)"));
  }
  const Command* chosen =
      commands.find([](const Command& command) { return command.app->parsed(); });
  if (chosen != nullptr) return chosen->run();
  std::cerr << dsec.help();
  return invalid_request("a command is required");
}

}  // namespace dsec::cli
