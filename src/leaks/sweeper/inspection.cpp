#include "leaks/sweeper/inspection.h"

#include "base/text.h"
#include "leaks/rules/secrets.h"
#include "leaks/rules/words.h"
#include "leaks/sweeper/git/cleaning.h"
#include "leaks/sweeper/project_files.h"

namespace dsec::leaks {
namespace {

using Repositories = std::vector<std::shared_ptr<git::Repository>>;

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

bool has_later_commits(const git::Repository& copy, const git::Repository& other) {
  const git::Checkout& own = copy.checkouts.front();
  auto has = [&](const git::Id& id) { return copy.objects.has(id); };
  // A bare repository's HEAD often names a branch that was never pushed.
  const bool has_gone_on = own.head ? !other.wanted.has(*own.head) : !own.tree;
  if (has_gone_on && std::ranges::any_of(other.last_commits, has)) return true;
  // A task's repository is often made afresh from the files, and then shares no commit.
  if (!other.holds_workdir || !other.head_tree || !has(*other.head_tree)) return false;
  return copy.head_tree ? !other.wanted.has(*copy.head_tree) : has_gone_on && !own.head;
}

bool has_files(const git::Repository& repository) {
  return std::ranges::any_of(repository.checkouts, [](auto& one) { return one.tree.has_value(); });
}

// The repository of which `copy` has later commits. Only the workdir, or having no work tree, can
// tell which of two is the task's. It fails if neither does, and no third one holds the workdir.
Result<const git::Repository*> original_of(const git::Repository& copy, const Repositories& all,
                                           const ProjectFiles& project) {
  if (copy.holds_workdir || copy.directory.contains("/.git/modules/")) return nullptr;
  for (const auto& other : all) {
    if (!has_files(*other) || is_within(other->directory, copy.root())) continue;
    if (other.get() == &copy || !has_later_commits(copy, *other)) continue;
    if (other->holds_workdir || !has_files(copy)) return other.get();
    if (project.holds_workdir(copy.scope) || other->directory.contains("/.git/modules/")) continue;
    return invalid_request(concat("it has later commits of ", quote(other->root()),
                                  ", and no workdir tells which is the task's"));
  }
  return nullptr;
}

// Its HEAD is no guide where a cleaning would take what the task plainly needs.
Result<> check_head(const git::Repository& repository, const ProjectFiles& project) {
  if (repository.would_lose_all_commits()) {
    return invalid_request("its HEAD is on a branch with no commit, so all its commits would go");
  }
  if (repository.holds_workdir) return {};
  for (const auto& [path, commit] : project.submodules()) {
    // One that is not checked out has no path.
    const bool may_be_it = has_files(repository) ? repository.root() == path
                                                 : repository.directory.contains("/modules/");
    if (!may_be_it || !repository.objects.has(commit) || repository.wanted.has(commit)) continue;
    return invalid_request(
        "its HEAD is before the commit that its superproject records, which `git submodule "
        "update` checks out");
  }
  return {};
}

Result<Plan> plan_repository(const std::shared_ptr<git::Repository>& repository,
                             const Repositories& all, const ProjectFiles& project) {
  DSEC_ASSIGN(const git::Repository* original, original_of(*repository, all, project));
  if (original == nullptr) {
    DSEC_TRY(check_head(*repository, project));
    return git::plan_cleaning(repository);
  }
  Plan plan;
  plan.report(LeakKind::git_copy, repository->root(),
              concat("a copy of ", quote(original->root()), " with commits beyond its HEAD"));
  plan.removals.push_back(repository->directory);
  for (const git::Checkout& checkout : repository->checkouts) {
    if (checkout.tree) plan.removals.push_back(*checkout.tree);
  }
  return plan;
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
    if (suspicion && suspicion->kind == LeakKind::solution && directory.ends_with("/.git") &&
        !project.explains(std::string(parent_of(directory)), {})) {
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

}  // namespace

Result<Plan> inspect(const Scope& scope) {
  DSEC_ASSIGN(const Survey survey, Survey::take(scope));
  ProjectFiles project;
  for (const auto& [directory, tree] : survey.work_trees) DSEC_TRY(project.add(directory, tree));
  Plan plan;
  DSEC_ASSIGN(const Repositories repositories, open_repositories(survey, project, scope, plan));
  for (const auto& repository : repositories) {
    Result<Plan> part = plan_repository(repository, repositories, project);
    if (!part) DSEC_TRY(note_unchecked(repository->directory, part.error(), plan));
    if (part) plan.append(std::move(*part));
  }
  for (const auto& [path, suspicion] : survey.suspects) {
    if (!project.explains(path, suspicion)) DSEC_TRY(plan_file(path, suspicion, plan));
  }
  return plan;
}

}  // namespace dsec::leaks
