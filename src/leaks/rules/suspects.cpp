#include "leaks/rules/suspects.h"

#include "base/lower_case.h"
#include "base/text.h"
#include "leaks/rules/words.h"

namespace dsec::leaks {
namespace {

constexpr std::string_view fixture_directories =
    "test tests testing testdata test_data test-data fixtures __fixtures__ __tests__ spec doc docs "
    "example examples patches recipe third_party thirdparty";
constexpr std::string_view solution_directories = "solution solutions reference_solution";
// Not objects and libraries, which a project may need and cannot build again.
constexpr std::string_view solution_extensions =
    "bash c cc cpp csv go gz ipynb java js json jsonl md php pl py pyc r rb rs sh sql tar tgz ts "
    "txt yaml yml zip";
constexpr std::string_view histories =
    "/.bash_history /.ash_history /.sh_history /.zsh_history /.zhistory /.history /fish_history "
    "/.python_history /.node_repl_history /.irb_history /.mysql_history /.psql_history "
    "/.sqlite_history /.gdb_history /.Rhistory /profile_default/history.sqlite /.viminfo /.lesshst";
constexpr std::string_view settings_files =
    "/.npmrc /.yarnrc /.yarnrc.yml /pip.conf /uv.toml /.condarc /.gitconfig /etc/gitconfig /.env "
    "/.env.local /.envrc /.bashrc /.bash_profile /.profile /.zshrc /etc/environment";

struct Login {
  std::string_view endings;
  std::string_view marks;
};
constexpr auto logins = std::to_array<Login>({
    {"/.git-credentials /.config/git/credentials", "@"},
    {"/.netrc /.pypirc /apt/auth.conf", "password"},
    {"/.aws/credentials", "aws_secret_access_key"},
    {"/.docker/config.json", R"("auth" "identitytoken")"},
    {"/.kube/config", "client-key-data token:"},
    {"/.config/gh/hosts.yml /.cargo/credentials /.cargo/credentials.toml", "token"},
    {"/huggingface/token /.huggingface/token /huggingface/stored_tokens /.vault-token", ""},
    {"/gcloud/application_default_credentials.json /gcloud/credentials.db", ""},
});

// A directory on the way to the workdir says nothing about the task's files.
std::optional<std::string_view> find_parent(std::string_view path, const Scope& scope,
                                            const auto& passes) {
  for (path = parent_of(path); !scope.holds_workdir(path); path = parent_of(path)) {
    if (passes(path)) return path;
  }
  return std::nullopt;
}

bool has_word(std::string_view stem, std::string_view words) {
  std::string spaced(stem);
  std::ranges::replace_if(spaced, [](char sign) { return sign == '-' || sign == '_'; }, ' ');
  return any_word(spaced, [&](std::string_view word) { return is_one_of(word, words); });
}

std::optional<Suspicion> as_secret(std::string_view path) {
  using enum LeakKind;
  if (ends_with_one_of(path, histories)) return Suspicion{history, "what was typed or edited"};
  if (ends_with_one_of(path, settings_files)) {
    return Suspicion{credential, "settings with a password or a token", "", true};
  }
  for (const Login& login : logins) {
    if (ends_with_one_of(path, login.endings)) return Suspicion{credential, "a login", login.marks};
  }
  if (parent_of(path).ends_with("/.ssh") ||
      is_one_of(last_name_of(path), "id_rsa id_dsa id_ecdsa id_ed25519")) {
    return Suspicion{credential, "a private key", "PRIVATE"};
  }
  return std::nullopt;
}

}  // namespace

bool is_fixture(std::string_view path, const Scope& scope) {
  // At the top, /tests is where a task's author puts things.
  auto holds_fixtures = [](std::string_view directory) {
    return !parent_of(directory).empty() && is_one_of(last_name_of(directory), fixture_directories);
  };
  return find_parent(path, scope, holds_fixtures).has_value();
}

std::optional<Suspicion> suspicion_of(std::string_view path, const Scope& scope) {
  using enum LeakKind;
  const std::string name = lower_case(last_name_of(path));
  const std::string_view stem = std::string_view(name).substr(0, name.find('.', 1));
  const std::string_view extension =
      stem.size() < name.size() ? std::string_view(name).substr(name.rfind('.') + 1) : "";
  const bool is_patch = is_one_of(extension, "patch diff rej");
  Suspicion a_patch = {patch, "a patch", "@@ diff ***"};
  if (is_patch && has_word(stem, "solution gold golden answer oracle")) return a_patch;
  if (is_fixture(path, scope)) return std::nullopt;
  if (is_patch) return a_patch;
  if (extension == "bundle") return Suspicion{patch, "a git bundle", "\nPACK"};
  if (auto secret = as_secret(path)) return secret;

  const bool is_named_so =
      (has_word(stem, "solution solutions") && !has_word(stem, "test tests")) ||
      is_one_of(stem, "answers answer_key") || name == "solve.sh";
  if (is_named_so && (extension.empty() || is_one_of(extension, solution_extensions))) {
    return Suspicion{solution, "named like a solution"};
  }
  const auto solutions = find_parent(path, scope, [](std::string_view directory) {
    return directory == "/oracle" || is_one_of(last_name_of(directory), solution_directories);
  });
  if (!solutions) return std::nullopt;
  return Suspicion{.kind = solution,
                   .detail = "in a directory named like a solution",
                   .directory = std::string(*solutions)};
}

}  // namespace dsec::leaks
