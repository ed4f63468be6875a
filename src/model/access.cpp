#include "model/access.h"

#include <algorithm>

#include "model/checks.h"

namespace dsec {
namespace {

constexpr size_t longest_project_name = 1024;
constexpr size_t longest_name_part = 64;
constexpr std::string_view name_rule =
    "up to 64 of a-z, 0-9, '.', '_' and '-', that begin with a letter or a digit";

bool is_name_part(std::string_view part) {
  constexpr std::string_view signs = "._-";
  return !part.empty() && part.size() <= longest_name_part && !signs.contains(part[0]) &&
         std::ranges::all_of(part, [&](char each) {
           return (each >= 'a' && each <= 'z') || (each >= '0' && each <= '9') ||
                  signs.contains(each);
         });
}

}  // namespace

Rights rights_from(const std::vector<Right>& list) {
  Rights rights;
  for (const Right right : list) rights.set(static_cast<size_t>(right));
  return rights;
}

std::vector<Right> list_of(Rights rights) {
  std::vector<Right> list;
  for (size_t bit = 0; bit < rights.size(); ++bit) {
    if (rights[bit]) list.push_back(static_cast<Right>(bit));
  }
  return list;
}

Result<> validate_project_name(std::string_view name) {
  DSEC_TRY(checks::check_text("a project's name", name, longest_project_name));
  if (std::ranges::all_of(split(name, '/'), is_name_part)) return {};
  return invalid_request(
      concat(quote(name), " is not a project's name, whose parts, between '/', are ", name_rule));
}

Result<std::string> project_of_principal(std::string_view name) {
  const size_t colon = name.find(':');
  if (colon == std::string_view::npos || !is_name_part(name.substr(colon + 1))) {
    return invalid_request(
        concat("a principal is PROJECT:NAME, where NAME is ", name_rule, "; not ", quote(name)));
  }
  DSEC_TRY(validate_project_name(name.substr(0, colon)));
  return std::string(name.substr(0, colon));
}

Result<> validate(const Quota& quota) {
  using checks::in_range;
  DSEC_TRY(in_range("sandboxes", quota.sandboxes.value_or(0), 0, 1'000'000'000));
  DSEC_TRY(in_range("cpu_cores", quota.cpu_cores.value_or(0), 0, 1e9));
  DSEC_TRY(in_range("memory_mb", quota.memory_mb.value_or(0), 0, int64_t{1} << 50));
  return in_range("creates_per_second", quota.creates_per_second.value_or(1), 0.001, 1e9);
}

}  // namespace dsec
