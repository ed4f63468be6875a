#include "layers/store/naming.h"

#include <algorithm>
#include <climits>
#include <ctime>

#include "base/random.h"
#include "base/text.h"

namespace dsec::layers {
namespace {

constexpr size_t draft_digits = 16;

}  // namespace

bool is_object_name(std::string_view name) {
  return !name.empty() && name.size() <= NAME_MAX && name != "." && name != ".." &&
         std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~' && c != '/'; });
}

Result<> check_folder(std::string_view folder) {
  if (is_object_name(folder) && folder != drafts_folder) return {};
  return platform_fault(concat(quote(folder), " cannot be a folder of the store"));
}

Result<> check_key(std::string_view key) {
  const size_t slash = key.find('/');
  if (slash == std::string_view::npos || !is_object_name(key.substr(slash + 1))) {
    return platform_fault(concat(quote(key), " cannot be a key of the store"));
  }
  return check_folder(key.substr(0, slash));
}

std::string new_draft_name(std::string_view writer) {
  return concat(writer, "-", random_hex(draft_digits));
}

bool is_draft_of(std::string_view name, std::string_view writer) {
  return name.size() == writer.size() + 1 + draft_digits && name.starts_with(concat(writer, "-"));
}

bool is_forgotten_draft(std::string_view name, double modified_at) {
  constexpr double day = 86'400;
  return is_draft_of(name, "") && modified_at < static_cast<double>(std::time(nullptr)) - day;
}

}  // namespace dsec::layers
