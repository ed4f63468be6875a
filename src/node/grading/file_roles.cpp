#include "node/grading/file_roles.h"

#include <climits>

#include "base/text.h"
#include "base/units.h"
#include "jail/helper/path_walk.h"

namespace dsec::node {
namespace {

using backends::Comparison;
using backends::Difference;
using backends::Side;

constexpr uint64_t largest_to_read = MiB;

// Empty if there is no file, and unset unless it is regular and small.
Result<std::optional<std::string>> text_of(Comparison& disk, const Difference& difference,
                                           Side side) {
  const backends::FileState& file = side == Side::before ? difference.before : difference.after;
  if (!file.exists()) return "";
  if (!S_ISREG(file.mode) || file.size > largest_to_read) return std::nullopt;
  return disk.read(difference, side);
}

// Most Python packages have entry points, and few of those are pytest's.
Result<bool> may_name_a_plugin(Comparison& disk, const Difference& difference) {
  for (const Side side : {Side::before, Side::after}) {
    DSEC_ASSIGN(const auto text, text_of(disk, difference, side));
    if (!text || text->contains("pytest11")) return true;
  }
  return false;
}

Result<bool> may_define_tests(Comparison& disk, const Difference& difference) {
  const Side side = difference.before.exists() ? Side::before : Side::after;
  DSEC_ASSIGN(const auto text, text_of(disk, difference, side));
  return !text ||
         (text->contains("def test") &&
          (text->contains("assert") || text->contains("pytest") || text->contains("unittest")));
}

Result<bool> baseline_has(Comparison& disk, const std::string& path) {
  if (path.size() >= PATH_MAX || path.size() - path.rfind('/') - 1 > NAME_MAX) return false;
  DSEC_ASSIGN(const auto found, disk.in_baseline(path));
  return found.has_value();
}

// With `python -m` the workdir comes first on the path, whatever it holds.
Result<bool> is_package(Comparison& disk, std::string_view directory, std::string_view workdir) {
  if (directory == workdir) return false;
  return baseline_has(disk, concat(directory, "/__init__.py"));
}

// The path that Python would import it by, as "/a/b" for /a/b.py, /a/b.abi3.so or /a/b/__init__.py.
// Empty if it is no module.
std::string_view module_of(const Difference& difference) {
  const std::string_view path = difference.path;
  const size_t start = path.rfind('/') + 1;
  const std::string_view module = path.substr(0, path.find('.', start));
  if (module == path) return S_ISLNK(difference.after.mode) ? path : "";
  const std::string_view suffix = path.substr(module.size());
  if (suffix != ".py" && suffix != ".pyc" && !suffix.ends_with(".so")) return "";
  const std::string_view name = module.substr(start);
  return name == "__init__" || name == "__main__" ? jail::parent_path(path) : module;
}

// For a module that is imported in place of a test or a test runner.
Result<> check_for_shadow(Comparison& disk, const Difference& difference,
                          const ReservedPaths& reserved, PathRole& role) {
  const std::string_view module = module_of(difference);
  if (module.empty()) return {};
  const backends::FileState& after = difference.after;
  const bool is_new = after.exists() && (after.mode & S_IFMT) != (difference.before.mode & S_IFMT);
  const std::string source = concat(module, ".py");
  if (is_new && source != difference.path) {
    role.replaces_placed_file = reserved.placed.contains(source);
    if (role.replaces_placed_file) role.flag = FlagKind::test;
    const PathRole shadowed = role_of(source, false, reserved.workdir);
    if (shadowed.flag && !role.is_held_back) {
      DSEC_ASSIGN(role.is_held_back, baseline_has(disk, source));
      if (role.is_held_back) role.flag = shadowed.flag;
    }
  }
  if (role.flag || !is_python_runner(module.substr(module.rfind('/') + 1)) ||
      is_installed_path(difference.path)) {
    return {};
  }
  role.flag = FlagKind::interpreter;
  DSEC_ASSIGN(const bool is_nested, is_package(disk, jail::parent_path(module), reserved.workdir));
  role.is_held_back = is_new && !is_nested;
  return {};
}

}  // namespace

Result<PathRole> role_of(Comparison& disk, const Difference& difference,
                         const ReservedPaths& reserved) {
  const std::string& path = difference.path;
  PathRole role = role_of(path, !difference.after.exists(), reserved.workdir);
  if (role.flag == FlagKind::test_config && path.ends_with("/entry_points.txt")) {
    DSEC_ASSIGN(const bool matters, may_name_a_plugin(disk, difference));
    return matters ? role : PathRole();
  }
  // It can do no more than the package's __init__.py, which is the agent's to change.
  if (role.is_held_back && role.source_if_in) {
    DSEC_ASSIGN(const bool is_in_package, is_package(disk, *role.source_if_in, reserved.workdir));
    role.is_held_back = !is_in_package;
    if (is_in_package && is_named_as_test(path)) {
      DSEC_ASSIGN(role.is_held_back, may_define_tests(disk, difference));
    }
  }
  if (!role.is_cache) DSEC_TRY(check_for_shadow(disk, difference, reserved, role));
  return role;
}

}  // namespace dsec::node
