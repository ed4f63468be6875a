#include "dockerfile/planning/image_config.h"

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstring>
#include <set>

#include "base/lower_case.h"
#include "base/text.h"
#include "dockerfile/syntax/source_text.h"
#include "dockerfile/syntax/words.h"

namespace dsec::dockerfile {
namespace {

Result<std::string> read_name(std::string_view written, const Expander& expander) {
  DSEC_ASSIGN(std::string name, expander.word(written));
  if (name.empty()) return invalid_request("a name is empty");
  return name;
}

// NAME=VALUE ..., or the older NAME VALUE.
Result<> set_pairs(const Instruction& instruction, const Expander& expander, StringMap& into) {
  std::vector<std::pair<std::string_view, std::string_view>> pairs;
  for (std::string_view rest = instruction.arguments; !rest.empty();) {
    const std::string_view word = take_word(rest, expander.escape);
    const size_t equals = word.find('=');
    if (equals != std::string_view::npos) {
      pairs.emplace_back(word.substr(0, equals), word.substr(equals + 1));
    } else if (pairs.empty() && !rest.empty()) {
      pairs.emplace_back(word, std::exchange(rest, {}));
    } else {
      return invalid_request(concat(quote(word), " must be NAME=VALUE"));
    }
  }
  for (const auto& [written_name, written_value] : pairs) {
    DSEC_ASSIGN(const std::string name, read_name(written_name, expander));
    if (instruction.keyword == Keyword::env && name.contains('=')) {
      return invalid_request(concat("the name ", quote(name), " contains '='"));
    }
    DSEC_ASSIGN(into[name], expander.word(written_value));
  }
  return {};
}

// [[ADDRESS:]HOST_PORT:]PORT[-PORT][/PROTOCOL]
Result<> add_ports(std::string_view word, Budget& budget, std::set<std::string>& ports) {
  const std::vector<std::string_view> parts = split(word.substr(word.rfind(':') + 1), '/');
  const std::vector<std::string_view> ends = split(parts.front(), '-');
  const std::string protocol = parts.size() > 1 ? lower_case(parts[1]) : "tcp";
  const auto first = parse_number<uint16_t>(ends.front());
  const auto last = parse_number<uint16_t>(ends.back());
  if (parts.size() > 2 || ends.size() > 2 || !first || !last || *first > *last ||
      (protocol != "tcp" && protocol != "udp" && protocol != "sctp")) {
    return invalid_request(concat(quote(word), " is not a port, such as 80, 53/udp or 8000-8009"));
  }
  DSEC_TRY(budget.spend(sizeof(std::string) * (*last - *first + 1U)));
  for (int port = *first; port <= *last; ++port) ports.insert(concat(port, "/", protocol));
  return {};
}

Result<> expose(const Instruction& instruction, const Expander& expander, ImageConfig& config) {
  std::set<std::string> ports(config.exposed_ports.begin(), config.exposed_ports.end());
  DSEC_ASSIGN(const std::string expanded, expander.word(instruction.arguments));
  for (const std::string& word : split_words(expanded, expander.escape)) {
    DSEC_TRY(add_ports(word, expander.budget, ports));
  }
  config.exposed_ports.assign(ports.begin(), ports.end());
  return {};
}

Result<> add_volumes(const Instruction& instruction, const Expander& expander,
                     ImageConfig& config) {
  std::set<std::string> volumes(config.volumes.begin(), config.volumes.end());
  const auto words = instruction.list.value_or(split_words(instruction.arguments, expander.escape));
  for (const std::string& word : words) {
    DSEC_ASSIGN(std::string path, read_name(word, expander));
    volumes.insert(std::move(path));
  }
  config.volumes.assign(volumes.begin(), volumes.end());
  return {};
}

Result<std::string> read_one_word(const Instruction& instruction, const Expander& expander) {
  if (split_words(instruction.arguments, expander.escape).size() != 1) {
    return invalid_request(concat(name_of(instruction.keyword), " takes one argument"));
  }
  return expander.word(instruction.arguments);
}

Result<> check_signal(std::string_view signal) {
  std::string name = lower_case(signal);
  if (const auto number = parse_number<int>(name); number > 0 && number < NSIG) return {};
  if (name.starts_with("sig")) name.erase(0, 3);
  if (name.starts_with("rtmin") || name.starts_with("rtmax")) return {};
  for (int number = 1; number < NSIG; ++number) {
    const char* known = sigabbrev_np(number);
    if (known != nullptr && lower_case(known) == name) return {};
  }
  return invalid_request(concat(quote(signal), " is not a signal"));
}

Result<> set_workdir(const Instruction& instruction, const Expander& expander,
                     ImageConfig& config) {
  DSEC_ASSIGN(const std::string path, expander.word(instruction.arguments));
  if (path.empty()) return invalid_request("the path is empty");
  config.workdir = path_in_image(config, path);
  if (config.workdir.size() >= PATH_MAX) return invalid_request("the path is too long");
  return {};
}

}  // namespace

Result<Argument> read_argument(std::string_view word, const Expander& expander,
                               const StringMap& build_args) {
  const size_t equals = word.find('=');
  Argument argument;
  DSEC_ASSIGN(argument.name, read_name(word.substr(0, equals), expander));
  if (const auto given = build_args.find(argument.name); given != build_args.end()) {
    argument.value = given->second;
  } else if (equals != std::string_view::npos) {
    DSEC_ASSIGN(argument.value, expander.word(word.substr(equals + 1)));
  }
  return argument;
}

Result<> apply_setting(const Instruction& instruction, const Expander& expander,
                       ImageConfig& config) {
  switch (instruction.keyword) {
    case Keyword::cmd:
    case Keyword::entrypoint:
      (instruction.keyword == Keyword::cmd ? config.cmd : config.entrypoint) =
          instruction.list.value_or(in_shell(config, instruction.arguments));
      return {};
    case Keyword::env:
      return set_pairs(instruction, expander, config.env);
    case Keyword::label:
      return set_pairs(instruction, expander, config.labels);
    case Keyword::expose:
      return expose(instruction, expander, config);
    case Keyword::volume:
      return add_volumes(instruction, expander, config);
    case Keyword::workdir:
      return set_workdir(instruction, expander, config);
    case Keyword::shell:
      if (!instruction.list || instruction.list->empty()) {
        return invalid_request(R"(SHELL takes a JSON array, such as ["/bin/bash", "-c"])");
      }
      config.shell = *instruction.list;
      return {};
    case Keyword::stopsignal: {
      DSEC_ASSIGN(config.stop_signal, read_one_word(instruction, expander));
      return check_signal(config.stop_signal);
    }
    case Keyword::user: {
      DSEC_ASSIGN(config.user, read_one_word(instruction, expander));
      return {};
    }
    default:
      return platform_fault(concat(name_of(instruction.keyword), " is not a setting"));
  }
}

std::vector<std::string> in_shell(const ImageConfig& config, std::string script) {
  std::vector<std::string> argv = config.shell;
  if (argv.empty()) argv = {"/bin/sh", "-c"};
  argv.push_back(std::move(script));
  return argv;
}

std::string path_in_image(const ImageConfig& config, std::string_view path) {
  return "/" + clean_path(concat(path.starts_with('/') ? "" : config.workdir, "/", path));
}

}  // namespace dsec::dockerfile
