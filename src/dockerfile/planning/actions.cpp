#include "dockerfile/planning/actions.h"

#include <algorithm>

#include "base/lower_case.h"
#include "base/text.h"
#include "dockerfile/files/file_mode.h"
#include "dockerfile/files/glob.h"
#include "dockerfile/planning/image_config.h"
#include "dockerfile/syntax/words.h"

namespace dsec::dockerfile {
namespace {

// Where Docker puts it too. /dev is not part of the image.
constexpr std::string_view script_path = "/dev/pipes/script";

Result<CacheMount> read_cache_mount(std::string_view text, const ImageConfig& config) {
  CacheMount mount;
  std::string_view uid = "0";
  std::string_view gid = "0";
  for (const std::string_view option : split(text, ',')) {
    const size_t equals = option.find('=');
    const std::string name = lower_case(option.substr(0, equals));
    const std::string_view value =
        equals == std::string_view::npos ? "" : option.substr(equals + 1);
    if (name == "target" || name == "dst" || name == "destination") {
      mount.path = value.empty() ? "" : path_in_image(config, value);
    } else if (name == "uid" || name == "gid") {
      (name == "uid" ? uid : gid) = value;
    } else if (name == "mode") {
      DSEC_ASSIGN(mount.mode, change_mode(value, mount.mode, true));
    } else if (name != "type" && name != "id" && name != "sharing" && name != "rw") {
      return invalid_request(concat("the mount option ", quote(name), " is not supported"));
    }
  }
  if (mount.path.size() < 2) return invalid_request("a cache mount needs a target other than /");
  mount.owner = concat(uid, ":", gid);
  return mount;
}

void set_command(const Instruction& run, const ImageConfig& config, RunAction& action) {
  if (run.list) {
    action.argv = *run.list;
    return;
  }
  std::string script = run.arguments;
  if (run.heredocs.size() == 1 && run.heredocs[0].marker == script) {
    script = run.heredocs[0].body;
    if (script.starts_with("#!")) {
      action.script = InlineFile{std::string(script_path), std::move(script)};
      script = script_path;
    }
  } else {
    for (const Heredoc& heredoc : run.heredocs) script += concat("\n", heredoc.body, heredoc.name);
  }
  action.argv = in_shell(config, std::move(script));
}

Result<> read_copy_flags(const Instruction& copy, const Expander& expander, CopyAction& action) {
  for (const Flag& flag : copy.flags) {
    if (flag.name != "chown" && flag.name != "chmod") continue;
    std::string& value = flag.name == "chown" ? action.owner : action.mode;
    DSEC_ASSIGN(value, expander.word(flag.value));
  }
  if (!action.mode.empty()) DSEC_TRY(change_mode(action.mode, 0, false));
  return {};
}

Result<InlineFile> read_inline_file(const Heredoc& heredoc, const Expander& expander) {
  InlineFile file = {.name = heredoc.name.substr(heredoc.name.rfind('/') + 1),
                     .content = heredoc.body};
  if (file.name.empty() || file.name == "." || file.name == "..") {
    return invalid_request(concat("the heredoc ", quote(heredoc.name), " cannot name a file"));
  }
  if (!heredoc.is_quoted) {
    DSEC_ASSIGN(file.content, expander.heredoc(heredoc.body));
  }
  return file;
}

// Takes the heredocs out of the arguments.
Result<std::vector<std::string>> read_paths(const Instruction& copy, const Expander& expander,
                                            CopyAction& action) {
  if (copy.list) return *copy.list;
  std::vector<std::string> paths;
  for (std::string_view rest = copy.arguments; !rest.empty();) {
    const size_t next = action.heredocs.size();
    if (next == copy.heredocs.size() || !rest.starts_with(copy.heredocs[next].marker)) {
      paths.emplace_back(take_word(rest, expander.escape));
      continue;
    }
    DSEC_ASSIGN(action.heredocs.emplace_back(), read_inline_file(copy.heredocs[next], expander));
    rest = trim(rest.substr(copy.heredocs[next].marker.size()));
    if (rest.empty()) return invalid_request("the destination cannot be a heredoc");
  }
  return paths;
}

}  // namespace

Result<RunAction> read_run(const Instruction& run, const Expander& expander,
                           const ImageConfig& config) {
  RunAction action = {.env = expander.variables,
                      .user = config.user.empty() ? "root" : config.user,
                      .workdir = path_in_image(config, ".")};
  set_command(run, config, action);
  if (action.argv.empty()) return invalid_request("RUN needs a command");
  for (const Flag& flag : run.flags) {
    if (flag.name == "network") action.is_offline = flag.value == "none";
    if (flag.name != "mount") continue;
    DSEC_ASSIGN(const std::string options, expander.word(flag.value));
    DSEC_ASSIGN(action.caches.emplace_back(), read_cache_mount(options, config));
  }
  return action;
}

Result<CopyAction> read_copy(const Instruction& copy, const Expander& expander,
                             const ImageConfig& config) {
  CopyAction action = {.unpacks = copy.keyword == Keyword::add};
  DSEC_TRY(read_copy_flags(copy, expander, action));
  DSEC_ASSIGN(std::vector<std::string> paths, read_paths(copy, expander, action));
  if (paths.size() + action.heredocs.size() < 2) {
    return invalid_request(concat(name_of(copy.keyword), " needs a source and a destination"));
  }
  DSEC_ASSIGN(const std::string destination, expander.word(paths.back()));
  paths.pop_back();
  action.destination = path_in_image(config, destination);
  const std::string last_name = destination.substr(destination.rfind('/') + 1);
  action.into_directory = last_name.empty() || last_name == ".";
  for (const std::string& path : paths) {
    DSEC_ASSIGN(std::string source, expander.word(path));
    DSEC_TRY(check_local_source(source));
    if (has_wildcards(source)) DSEC_TRY(Glob::parse(source));
    action.sources.push_back(std::move(source));
  }
  return action;
}

}  // namespace dsec::dockerfile
