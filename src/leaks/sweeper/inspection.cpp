#include "leaks/sweeper/inspection.h"

#include <set>

#include "base/text.h"
#include "leaks/rules/secrets.h"
#include "leaks/rules/words.h"
#include "leaks/sweeper/git/cleaning.h"
#include "leaks/sweeper/git/config.h"
#include "leaks/sweeper/git/index.h"

namespace dsec::leaks {
namespace {

using Repositories = std::vector<std::shared_ptr<git::Repository>>;

// Unlike what is wrong with a repository, this says nothing of the image.
bool is_machines_fault(const Error& error) {
  return error.system_errno == EIO || error.system_errno == ENOMEM;
}

// What git tracks is a project's own, however it is named, and its history has it anyway.
class ProjectFiles {
 public:
  Result<> add(const std::string& git_directory, const std::string& tree) {
    const Result<git::Index> index = read_index(git_directory);
    if (!index && is_machines_fault(index.error())) return Failure(index.error());
    if (!index) {
      unknown_trees_.push_back(tree);
      return {};
    }
    for (const std::string& path : index->paths) paths_.insert(concat(tree, "/", path));
    return {};
  }

  bool has(const std::string& path) const {
    const std::string_view name = last_name_of(path);
    const std::string_view directory = parent_of(path);
    if (directory.ends_with("/__pycache__")) {
      return has(concat(parent_of(directory), "/", name.substr(0, name.find('.')), ".py"));
    }
    return paths_.contains(path) ||
           std::ranges::any_of(unknown_trees_, [&](auto& tree) { return is_within(path, tree); });
  }

  // Whether a repository is among another's files, as its tests may have one.
  bool has_repository(const std::string& git_directory) const {
    return paths_.contains(git_directory + "/HEAD");
  }

 private:
  static Result<git::Index> read_index(const std::string& directory) {
    DSEC_ASSIGN(const std::string common, read_start(directory + "/commondir", 8 * KiB));
    const std::string home = real_path(directory, trim(common)).value_or(directory);
    DSEC_ASSIGN(const std::string config, read_whole(home + "/config"));
    return git::Index::read(directory + "/index", git::id_size_in(config));
  }

  std::set<std::string> paths_;
  std::vector<std::string> unknown_trees_;
};

Result<> plan_file(const std::string& path, const Suspicion& suspicion, Plan& plan) {
  constexpr size_t most_read = 4 * MiB;
  const bool needs_contents = suspicion.is_settings || !suspicion.marks.empty();
  DSEC_ASSIGN(const std::string text, read_start(path, needs_contents ? most_read : 1));
  if (suspicion.is_settings) {
    std::string clean = without_secrets(text);
    if (clean == text) return {};
    if (text.size() == most_read) return invalid_request(quote(path) + " is too large to clean");
    plan.edits.push_back({path, std::move(clean)});
  } else {
    auto is_there = [&](std::string_view mark) { return text.contains(mark); };
    if (text.empty() || (needs_contents && !any_word(suspicion.marks, is_there))) return {};
    plan.removals.push_back(path);
  }
  plan.report(suspicion.kind, path, suspicion.detail);
  return {};
}

// The repository of which `copy` has later commits. Only the workdir, or having no work tree, can
// tell which of two is the task's.
const git::Repository* original_of(const git::Repository& copy, const Repositories& all) {
  const std::optional<git::Id>& head = copy.checkouts.front().head;
  if (!head || copy.holds_workdir || copy.directory.contains("/.git/modules/")) return nullptr;
  for (const auto& other : all) {
    const git::Checkout& checkout = other->checkouts.front();
    if (!checkout.tree || !checkout.head || is_within(other->directory, copy.root())) continue;
    if (!other->holds_workdir && copy.checkouts.front().tree) continue;
    auto is_ahead = [&](const std::optional<git::Id>& own, const std::optional<git::Id>& others) {
      return own && others && copy.objects.has(*others) && !other->wanted.has(*own);
    };
    if (is_ahead(head, checkout.head)) return other.get();
    // A task's repository is often made afresh from the files, and then shares no commit.
    if (other->holds_workdir && is_ahead(copy.head_tree, other->head_tree)) return other.get();
  }
  return nullptr;
}

Result<> note_unchecked(const std::string& directory, const Error& error, Plan& plan) {
  if (is_machines_fault(error)) return Failure(error);
  plan.report(LeakKind::git_unchecked, directory, error.message);
  return {};
}

Result<Repositories> open_repositories(const Survey& survey, const ProjectFiles& project,
                                       const Scope& scope, Plan& plan) {
  std::vector<std::string> directories = survey.git_directories;
  Repositories repositories;
  for (size_t index = 0; index < directories.size(); ++index) {
    const std::string directory = directories[index];
    const bool is_bare = !survey.work_trees.contains(directory);
    const bool is_sample = is_bare && !directory.contains("/.git/") && is_fixture(directory, scope);
    if (scope.keeps(directory) || project.has_repository(directory) || is_sample) continue;
    const std::optional<Suspicion> suspicion = suspicion_of(directory, scope);
    if (suspicion && suspicion->kind == LeakKind::solution && directory.ends_with("/.git")) {
      plan.report(suspicion->kind, parent_of(directory), "a repository among solutions");
      plan.removals.emplace_back(parent_of(directory));
      continue;
    }
    auto opened = git::Repository::open(directory, survey, scope);
    if (!opened) {
      DSEC_TRY(note_unchecked(directory, opened.error(), plan));
      continue;
    }
    // A lender may lie where the survey does not look.
    for (const git::ObjectDirectory& objects : (*opened)->objects.directories()) {
      const std::string lender(parent_of(objects.path));
      if (is_git_directory(lender) && std::ranges::count(directories, lender) == 0) {
        directories.push_back(lender);
      }
    }
    repositories.push_back(std::move(*opened));
  }
  return repositories;
}

Result<> plan_repositories(const Repositories& repositories, Plan& plan) {
  for (const auto& repository : repositories) {
    if (const git::Repository* original = original_of(*repository, repositories)) {
      plan.report(LeakKind::git_copy, repository->root(),
                  concat("a copy of ", quote(original->root()), " with commits beyond its HEAD"));
      plan.removals.push_back(repository->directory);
      for (const git::Checkout& checkout : repository->checkouts) {
        if (checkout.tree) plan.removals.push_back(*checkout.tree);
      }
      continue;
    }
    Result<Plan> cleaning = git::plan_cleaning(repository);
    if (!cleaning) DSEC_TRY(note_unchecked(repository->directory, cleaning.error(), plan));
    if (cleaning) plan.append(std::move(*cleaning));
  }
  return {};
}

}  // namespace

Result<Plan> inspect(const Scope& scope) {
  DSEC_ASSIGN(const Survey survey, Survey::take(scope));
  ProjectFiles project;
  for (const auto& [directory, tree] : survey.work_trees) DSEC_TRY(project.add(directory, tree));
  Plan plan;
  DSEC_ASSIGN(const Repositories repositories, open_repositories(survey, project, scope, plan));
  DSEC_TRY(plan_repositories(repositories, plan));
  for (const auto& [path, suspicion] : survey.suspects) {
    if (!project.has(path)) DSEC_TRY(plan_file(path, suspicion, plan));
  }
  return plan;
}

}  // namespace dsec::leaks
