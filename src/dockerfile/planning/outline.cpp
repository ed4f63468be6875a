#include "dockerfile/planning/outline.h"

#include <algorithm>
#include <ranges>

#include "base/lower_case.h"
#include "base/text.h"
#include "dockerfile/planning/image_config.h"
#include "dockerfile/syntax/expand.h"
#include "dockerfile/syntax/source_text.h"
#include "dockerfile/syntax/words.h"

namespace dsec::dockerfile {
namespace {

#ifdef __aarch64__
constexpr std::array<std::string_view, 3> architecture_names = {"arm64", "arm64/v8", "aarch64"};
#else
constexpr std::array<std::string_view, 3> architecture_names = {"amd64", "amd64/v1", "x86_64"};
#endif

StringMap platform_args() {
  StringMap args;
  for (const std::string_view side : {"BUILD", "TARGET"}) {
    args[concat(side, "PLATFORM")] = concat("linux/", architecture_names[0]);
    args[concat(side, "OS")] = "linux";
    args[concat(side, "ARCH")] = architecture_names[0];
    args[concat(side, "VARIANT")] = "";
  }
  return args;
}

Result<> check_platform(const std::string& platform) {
  std::string name = lower_case(platform);
  if (name.starts_with("linux/")) name.erase(0, name.find('/') + 1);
  if (name == "linux" || std::ranges::count(architecture_names, name) > 0) return {};
  return invalid_request(concat("the platform ", quote(platform),
                                " is not supported: this host is linux/", architecture_names[0]));
}

bool is_stage_name(std::string_view name) {
  return name.front() >= 'a' && name.front() <= 'z' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") ==
             std::string_view::npos;
}

class Outliner {
 public:
  Outliner(const Dockerfile& file, const BuildRequest& request) : file_(file), request_(request) {}

  Result<Outline> make() {
    outline_.global_args = platform_args();
    for (const Instruction& instruction : file_.instructions) {
      if (Result<> added = add(instruction); !added)
        return at_line(instruction.line, added.error());
    }
    if (outline_.stages.empty()) return invalid_request("line 1: there is no FROM");
    DSEC_ASSIGN(const size_t target, find_target());
    outline_.stages[target].is_needed = true;
    for (size_t index = target + 1; index-- > 0;) {
      if (outline_.stages[index].is_needed) DSEC_TRY(link(index));
    }
    outline_.stages.resize(target + 1);
    return std::move(outline_);
  }

 private:
  Expander expander() { return {outline_.global_args, file_.escape, budget_}; }

  std::optional<size_t> find_stage(std::string_view name) const {
    const auto found = std::ranges::find(outline_.stages, lower_case(name), &Stage::name);
    if (name.empty() || found == outline_.stages.end()) return std::nullopt;
    return found - outline_.stages.begin();
  }

  Result<> add(const Instruction& instruction) {
    if (instruction.keyword == Keyword::from) return add_stage(instruction);
    if (!outline_.stages.empty()) {
      std::span<const Instruction>& instructions = outline_.stages.back().instructions;
      instructions = {instructions.data(), instructions.size() + 1};
      return {};
    }
    if (instruction.keyword != Keyword::arg)
      return invalid_request("only ARG may come before FROM");
    DSEC_TRY(check_supported(instruction, file_.escape));
    for (const std::string& word : split_words(instruction.arguments, file_.escape)) {
      DSEC_ASSIGN(const Argument argument, read_argument(word, expander(), request_.build_args));
      if (argument.value) outline_.global_args[argument.name] = *argument.value;
    }
    return {};
  }

  Result<> add_stage(const Instruction& from) {
    const std::vector<std::string> words = split_words(from.arguments, file_.escape);
    const bool is_named = words.size() == 3 && lower_case(words[1]) == "as";
    if (words.size() != 1 && !is_named) return invalid_request("FROM takes IMAGE or IMAGE AS NAME");
    const std::string name = is_named ? lower_case(words[2]) : "";
    if (is_named && !is_stage_name(name)) {
      return invalid_request(concat("the stage name ", quote(name),
                                    " must be a letter, then letters, digits, '-', '_' and '.'"));
    }
    if (find_stage(name)) return invalid_request(concat("a second stage named ", quote(name)));
    outline_.stages.push_back({.name = name, .instructions = {&from, 1}});
    return {};
  }

  Result<size_t> find_target() const {
    if (request_.target.value_or("").empty()) return outline_.stages.size() - 1;
    if (const std::optional<size_t> found = find_stage(*request_.target)) return *found;
    std::vector<std::string> names;
    for (const Stage& stage : outline_.stages) {
      if (!stage.name.empty()) names.push_back(stage.name);
    }
    return invalid_request(concat("the target ", quote(*request_.target), " is no stage",
                                  names.empty() ? "; none has a name" : "; the stages are ",
                                  join(names, ", ")));
  }

  Result<> link(size_t stage) {
    for (const Instruction& instruction : outline_.stages[stage].instructions) {
      if (Result<> linked = link(stage, instruction); !linked) {
        return at_line(instruction.line, linked.error());
      }
    }
    return {};
  }

  Result<> link(size_t stage, const Instruction& instruction) {
    DSEC_TRY(check_supported(instruction, file_.escape));
    std::optional<Origin> origin;
    if (instruction.keyword == Keyword::from) {
      DSEC_ASSIGN(origin, base_of(stage, instruction));
    }
    for (const Flag& flag : instruction.flags) {
      if (instruction.keyword != Keyword::copy || flag.name != "from") continue;
      DSEC_ASSIGN(origin, source_of(stage, flag.value));
    }
    if (!origin) return {};
    outline_.stages[stage].origins[instruction.line] = *origin;
    if (origin->stage) {
      outline_.stages[*origin->stage].is_needed = true;
    } else {
      int64_t& line = outline_.images.emplace(origin->image, instruction.line).first->second;
      line = std::min(line, instruction.line);
    }
    return {};
  }

  Result<Origin> base_of(size_t stage, const Instruction& from) {
    for (const Flag& platform : from.flags) {
      DSEC_ASSIGN(const std::string name, expander().word(platform.value));
      DSEC_TRY(check_platform(name));
    }
    std::string_view arguments = from.arguments;
    const std::string_view written = take_word(arguments, file_.escape);
    DSEC_ASSIGN(const std::string name, expander().word(written));
    if (name.empty())
      return invalid_request(concat("the image's name ", quote(written), " is empty"));
    const std::optional<size_t> found = find_stage(name);
    return found && *found < stage ? Origin{.stage = found} : Origin{.image = name};
  }

  Result<Origin> source_of(size_t stage, std::string_view written) {
    if (written.contains('$')) {
      return invalid_request("--from takes no variable; name a stage that has it in its FROM");
    }
    DSEC_ASSIGN(const std::string name, expander().word(written));
    std::optional<size_t> found = parse_number<size_t>(name);
    if (!found) found = find_stage(name);
    if (!found) return Origin{.image = name};
    if (*found >= stage) return invalid_request(concat(quote(name), " is not an earlier stage"));
    return Origin{.stage = found};
  }

  const Dockerfile& file_;
  const BuildRequest& request_;
  Budget budget_;
  Outline outline_;
};

}  // namespace

Result<Outline> make_outline(const Dockerfile& file, const BuildRequest& request) {
  return Outliner(file, request).make();
}

}  // namespace dsec::dockerfile
