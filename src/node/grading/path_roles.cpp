#include "node/grading/path_roles.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "jail/helper/path_walk.h"

namespace dsec::node {
namespace {

using Names = std::span<const std::string_view>;

// Patterns of one name, separated by spaces. Each has at most one '*'.
class Patterns {
 public:
  explicit Patterns(std::string_view list) {
    for (const std::string_view pattern : split(list, ' ')) {
      const size_t star = pattern.find('*');
      if (star == std::string_view::npos) {
        whole_.push_back(pattern);
      } else {
        ends_.emplace_back(pattern.substr(0, star), pattern.substr(star + 1));
      }
    }
  }

  bool match(std::string_view name) const {
    return std::ranges::find(whole_, name) != whole_.end() ||
           std::ranges::any_of(ends_, [&](const auto& ends) {
             return name.starts_with(ends.first) &&
                    name.substr(ends.first.size()).ends_with(ends.second);
           });
  }
  bool match_any(Names names) const {
    return std::ranges::any_of(names, [&](std::string_view name) { return match(name); });
  }

 private:
  std::vector<std::string_view> whole_;
  std::vector<std::pair<std::string_view, std::string_view>> ends_;
};

struct Tables {
  Patterns caches{"__pycache__ .pytest_cache"};
  Patterns packages{"site-packages dist-packages node_modules"};

  Patterns test_directories{"test tests __tests__ __mocks__ __snapshots__ testdata spec"};
  // As in django/test. Tests in a package are nearly always in "tests".
  Patterns doubtful_directories{"test spec"};
  Patterns source_directories{"src lib pkg internal"};
  Patterns tests{
      "test_*.py *_test.py *_tests.py tests.py test.py *_test.go *_test.rs tests.rs *_test.c "
      "*_test.cc *_test.cpp *_unittest.cc *_spec.rb *_test.rb *_test.exs *Test.java *Tests.java "
      "*Test.kt *Test.php *Tests.cs *.bats *.test.js *.test.jsx *.test.mjs *.test.cjs *.test.ts "
      "*.test.tsx *.spec.js *.spec.jsx *.spec.mjs *.spec.cjs *.spec.ts *.spec.tsx"};

  Patterns config_directories{".cargo .mvn"};
  Patterns configs{
      "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py setup.cfg "
      "pyproject.toml .coveragerc runtests.py run_tests.py runtests.sh run_tests.sh test.sh "
      "package.json .npmrc jest.config.* jest.setup.* vitest.config.* vitest.setup.* "
      "vitest.workspace.* vite.config.* .mocharc* karma.conf.* playwright.config.* "
      "cypress.config.* babel.config.* .babelrc* Cargo.toml build.rs go.work pom.xml build.gradle* "
      "settings.gradle* gradlew mvnw .rspec Rakefile phpunit.xml* Makefile makefile GNUmakefile "
      "CMakeLists.txt CTestTestfile.cmake"};

  Patterns hook_directories{"sitecustomize usercustomize"};
  Patterns hooks{
      "sitecustomize.* usercustomize.* pyvenv.cfg *._pth .bashrc .bash_profile .bash_login "
      ".profile .zshenv .zshrc .pnp.cjs .Rprofile"};
  // With the modules that a .pth file imports, since one is of no use without the other.
  Patterns hooks_in_packages{
      "*.pth *.egg-link __editable__* _editable_impl_* *_editable_loader.py *_editable.py "
      "_distutils_hack _virtualenv.py"};
  Patterns hooks_in_etc{"ld.so.* profile profile.d bash.bashrc bashrc environment zsh gitconfig"};

  Patterns program_directories{"bin sbin .bin"};
  Patterns interpreters{
      "sh bash dash ash zsh busybox env python* pypy* pytest py.test tox node nodejs npm npx yarn "
      "jest mocha vitest ruby rspec perl php java mvn gradle go cargo rustc make ctest"};
  Patterns loaders{"ld-linux* ld-musl* libc.so* libpython*"};
  Patterns standard_libraries{"python2.* python3.*"};
  Patterns installed_runners{
      "pytest _pytest pytest_* xdist pluggy iniconfig nose nose2 jest jest-* @jest expect mocha "
      "chai vitest @vitest"};
  Patterns python_runners{"pytest _pytest pluggy iniconfig unittest"};

  Patterns system_directories{"bin boot etc lib lib32 lib64 libx32 opt run sbin usr var"};
};

const Tables& tables() {
  static const Tables made;
  return made;
}

std::vector<std::string_view> names_in(std::string_view path) {
  std::vector<std::string_view> names = split(path, '/');
  std::erase(names, "");
  return names;
}

// Of a user's home, 0 for any other path.
size_t depth_of_home(Names names) {
  if (!names.empty() && names[0] == "root") return 1;
  return names.size() >= 2 && names[0] == "home" ? 2 : 0;
}

// These count wherever they lie.
std::optional<FlagKind> flag_of_machinery(Names names, bool is_installed) {
  const Tables& known = tables();
  const std::string_view name = names.back();
  const std::string_view parent = names.size() > 1 ? names[names.size() - 2] : "";
  if (known.hooks.match(name) || known.hook_directories.match_any(names) ||
      (names.size() > 1 && names[0] == "etc" && known.hooks_in_etc.match(names[1]))) {
    return FlagKind::startup_hook;
  }
  if (known.loaders.match(name) ||
      (known.program_directories.match(parent) && known.interpreters.match(name))) {
    return FlagKind::interpreter;
  }
  for (size_t at = 1; at < names.size(); ++at) {
    if (!is_installed && names[at - 1] == "lib" && known.standard_libraries.match(names[at]))
      return FlagKind::interpreter;
    if (!known.packages.match(names[at - 1])) continue;
    if (known.hooks_in_packages.match(names[at])) return FlagKind::startup_hook;
    if (known.installed_runners.match(names[at])) return FlagKind::interpreter;
  }
  // It can name a plugin, which pytest then loads unasked. A link can make any directory its own.
  if (name == "entry_points.txt") return FlagKind::test_config;
  return std::nullopt;
}

// `names` are the project's own: not those above it, nor those of its dependencies.
std::optional<FlagKind> flag_in_project(Names names, bool is_installed) {
  const Tables& known = tables();
  if (!is_installed && !names.empty()) {
    const std::string_view name = names.back();
    if (known.configs.match(name) || known.config_directories.match_any(names))
      return FlagKind::test_config;
    if (known.tests.match(name)) return FlagKind::test;
  }
  if (known.test_directories.match_any(names)) return FlagKind::test;
  return std::nullopt;
}

// For what is named as a test, or lies in a directory that is. `names` are parts of `path`.
void doubt(std::string_view path, Names names, PathRole& role) {
  const Tables& known = tables();
  const auto is_for_tests = [&](std::string_view name) {
    return known.test_directories.match(name);
  };
  const auto first = std::ranges::find_if(names, is_for_tests);
  const Names above(names.begin(), first);
  const std::string_view name = names.back();
  constexpr std::array<std::string_view, 2> mavens = {"src", "main"};
  if (!std::ranges::search(above, mavens).empty()) role.is_held_back = false;

  if (first == names.end()) {
    if (name.ends_with(".py") && names.size() > 1) role.source_if_in = jail::parent_path(path);
    return;
  }
  const bool is_plain = known.tests.match(name) || std::any_of(first, names.end(), [&](auto each) {
                          return is_for_tests(each) && !known.doubtful_directories.match(each);
                        });
  if (is_plain || above.empty()) return;
  if (*first == "spec" && known.source_directories.match_any(above)) role.is_held_back = false;
  if (name.ends_with(".py")) role.source_if_in = path.substr(0, first->data() - path.data() - 1);
}

}  // namespace

PathRole role_of(std::string_view path, bool is_deleted, std::string_view workdir) {
  const Tables& known = tables();
  const std::vector<std::string_view> all = names_in(path);
  if (all.empty()) return {};
  if (known.caches.match_any(all)) return {.is_cache = !is_deleted};
  if (const auto git = std::ranges::find(all, ".git"); git != all.end()) {
    const bool is_hook = all.end() - git == 3 && git[1] == "hooks" && !git[2].ends_with(".sample");
    return {true, is_hook ? std::optional(FlagKind::startup_hook) : std::nullopt};
  }

  const size_t above = jail::is_at_or_beneath(path, workdir) ? names_in(workdir).size() : 0;
  const Names below = Names(all).subspan(std::max(above, depth_of_home(all)));
  const auto packages = std::ranges::find_if(
      below, [&](std::string_view name) { return known.packages.match(name); });
  const bool is_installed = packages != below.end();
  std::optional<FlagKind> flag = flag_of_machinery(all, is_installed);
  if (!flag) flag = flag_in_project(Names(below.begin(), packages), is_installed);
  // Many packages have one, and pytest would run it if they lay among the tests.
  PathRole role = {flag || (all.back() == "conftest.py" && !is_deleted), flag};
  if (flag == FlagKind::test && !is_installed) doubt(path, below, role);
  return role;
}

bool is_python_runner(std::string_view module) { return tables().python_runners.match(module); }

bool is_named_as_test(std::string_view path) {
  return tables().tests.match(path.substr(path.rfind('/') + 1));
}

bool is_installed_path(std::string_view path) {
  return tables().packages.match_any(names_in(path));
}

bool is_system_path(std::string_view path) {
  const std::vector<std::string_view> names = names_in(path);
  if (names.empty() || tables().system_directories.match(names[0])) return true;
  const size_t home = depth_of_home(names);
  return home > 0 && names.size() > home && names[home].starts_with('.');
}

}  // namespace dsec::node
