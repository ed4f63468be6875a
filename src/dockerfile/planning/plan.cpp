#include "dockerfile/planning/plan.h"

#include <set>

#include "base/lower_case.h"
#include "base/text.h"
#include "dockerfile/planning/image_config.h"
#include "dockerfile/syntax/source_text.h"
#include "dockerfile/syntax/words.h"
#include "json/json.h"

namespace dsec::dockerfile {
namespace {

constexpr std::string_view default_path =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
constexpr size_t max_config_size = 512 * KiB;

// Docker gives these to RUN with no ARG.
bool is_proxy(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower == "http_proxy" || lower == "https_proxy" || lower == "ftp_proxy" ||
         lower == "all_proxy" || lower == "no_proxy";
}

// A stage that starts from another inherits both.
struct Scope {
  ImageConfig config;
  StringMap args;
};

class Planner {
 public:
  Planner(const Outline& outline, char escape, const StringMap& build_args,
          const std::map<std::string, ImageConfig>& bases)
      : outline_(outline),
        escape_(escape),
        build_args_(build_args),
        bases_(bases),
        scopes_(outline.stages.size()) {}

  Result<Plan> make() {
    Plan plan;
    for (stage_ = 0; stage_ < outline_.stages.size(); ++stage_) {
      if (!outline_.stages[stage_].is_needed) continue;
      for (const Instruction& instruction : outline_.stages[stage_].instructions) {
        Step step = {.line = instruction.line, .stage = stage_, .text = instruction.text};
        if (Result<> filled = fill(instruction, step); !filled)
          return at_line(step.line, filled.error());
        plan.steps.push_back(std::move(step));
      }
    }
    for (const auto& [name, value] : build_args_) {
      if (declared_.contains(name) || outline_.global_args.contains(name) || is_proxy(name))
        continue;
      plan.steps.front().notice +=
          concat("note: no ARG uses the build argument ", quote(name), "\n");
    }
    plan.config = std::move(scopes_.back().config);
    return plan;
  }

 private:
  Scope& scope() { return scopes_[stage_]; }

  Result<> fill(const Instruction& instruction, Step& step) {
    StringMap variables = scope().args;
    variables.insert(scope().config.env.begin(), scope().config.env.end());
    DSEC_TRY(interpret(instruction, variables, step));
    const size_t size = json::dump(scope().config).size() + json::dump(scope().args).size();
    if (size > max_config_size) {
      return invalid_request(
          concat("the configuration and the arguments have over ", max_config_size, " bytes"));
    }
    return budget_.spend(size);
  }

  Result<> interpret(const Instruction& instruction, StringMap& variables, Step& step) {
    const Expander expander = {variables, escape_, budget_};
    const std::map<int64_t, Origin>& origins = outline_.stages[stage_].origins;
    switch (instruction.keyword) {
      case Keyword::from:
        begin_stage(step.action.emplace<Origin>(origins.at(step.line)));
        return {};
      case Keyword::arg:
        return declare(instruction, variables);
      case Keyword::env:
        return set_env(instruction, expander);
      case Keyword::run:
        return plan_run(instruction, expander, step);
      case Keyword::add:
      case Keyword::copy: {
        DSEC_ASSIGN(CopyAction copy, read_copy(instruction, expander, scope().config));
        if (origins.contains(step.line)) copy.from = origins.at(step.line);
        step.action = std::move(copy);
        return {};
      }
      case Keyword::healthcheck:
      case Keyword::maintainer:
        step.notice = concat("note: ", name_of(instruction.keyword), " is not kept in the image\n");
        return {};
      default:
        return plan_setting(instruction, expander, step);
    }
  }

  void begin_stage(const Origin& origin) {
    scope() = origin.stage ? scopes_[*origin.stage] : Scope{.config = bases_.at(origin.image)};
    scope().config.env.emplace("PATH", default_path);
    has_own_cmd_ = false;
  }

  Result<> declare(const Instruction& instruction, StringMap& variables) {
    const Expander expander = {variables, escape_, budget_};
    for (const std::string& word : split_words(instruction.arguments, escape_)) {
      DSEC_ASSIGN(Argument argument, read_argument(word, expander, build_args_));
      const std::string& name = *declared_.insert(argument.name).first;
      if (!argument.value && outline_.global_args.contains(name)) {
        argument.value = outline_.global_args.at(name);
      }
      if (!argument.value) continue;
      DSEC_TRY(budget_.spend(argument.value->size()));
      variables[name] = scope().args[name] = *argument.value;
    }
    return {};
  }

  // Of an ENV and an ARG with one name, BuildKit lets the later count, whatever its manual says.
  Result<> set_env(const Instruction& instruction, const Expander& expander) {
    ImageConfig added;
    DSEC_TRY(apply_setting(instruction, expander, added));
    for (auto& [name, value] : added.env) {
      scope().args.erase(name);
      scope().config.env[name] = std::move(value);
    }
    return {};
  }

  Result<> plan_run(const Instruction& instruction, const Expander& expander, Step& step) {
    DSEC_ASSIGN(RunAction run, read_run(instruction, expander, scope().config));
    for (const auto& [name, value] : build_args_) {
      if (!is_proxy(name) || run.env.contains(name)) continue;
      DSEC_TRY(budget_.spend(value.size()));
      run.proxies[name] = value;
    }
    for (const CacheMount& cache : run.caches) {
      step.notice +=
          concat("note: the cache at ", quote(cache.path), " lasts for this step only\n");
    }
    step.action = std::move(run);
    return {};
  }

  Result<> plan_setting(const Instruction& instruction, const Expander& expander, Step& step) {
    ImageConfig& config = scope().config;
    DSEC_TRY(apply_setting(instruction, expander, config));
    if (instruction.keyword == Keyword::cmd) has_own_cmd_ = true;
    // The base's CMD was meant for the base's ENTRYPOINT.
    if (instruction.keyword == Keyword::entrypoint && !has_own_cmd_) config.cmd.clear();
    if (instruction.keyword == Keyword::workdir && config.workdir != "/") {
      step.action = WorkdirAction{.path = config.workdir, .owner = config.user};
    }
    return {};
  }

  const Outline& outline_;
  char escape_;
  const StringMap& build_args_;
  const std::map<std::string, ImageConfig>& bases_;
  std::vector<Scope> scopes_;
  size_t stage_ = 0;
  bool has_own_cmd_ = false;
  std::set<std::string> declared_;
  Budget budget_;
};

}  // namespace

Result<Plan> make_plan(const Outline& outline, char escape, const StringMap& build_args,
                       const std::map<std::string, ImageConfig>& bases) {
  return Planner(outline, escape, build_args, bases).make();
}

}  // namespace dsec::dockerfile
